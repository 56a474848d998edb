-- Each Citus node runs this part for itself. A trigger would otherwise arrive before its function.
SET LOCAL citus.enable_ddl_propagation = off;
SET LOCAL citus.show_shards_for_app_name_prefixes = '*';

