"""The neural methods' speed beside their peers. Each method has a module that yields its races."""
