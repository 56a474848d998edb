\set ECHO none
RESET ROLE;
SET client_min_messages = warning;
DROP SCHEMA test CASCADE;
DROP EXTENSION mlcseq;
\set ECHO all
