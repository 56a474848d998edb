"""Measure mlcseq beside its peers. docs/benchmarks.md gives the method."""
