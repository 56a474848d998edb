# Databases that are not UTF-8. This file is, and so is what its connections send and receive.
use strict;
use warnings;

use Test::More;

use MlcseqTest;

$ENV{PGCLIENTENCODING} = 'UTF8';
my $node = start_node();

for my $encoding (qw(UTF8 LATIN1 SQL_ASCII EUC_JP))
{
    sql($node, "CREATE DATABASE \"$encoding\" ENCODING '$encoding' TEMPLATE template0");
    $node->safe_psql($encoding, 'CREATE EXTENSION mlcseq');
}

sub errors_in
{
    my ($database, $sql) = @_;
    return ($node->psql($database, $sql))[2];
}

my $french = q{
    CREATE TABLE t (body text, labels text[], title text);
    INSERT INTO t VALUES ('crème brûlée', '{pâtisserie}', 'Déjà'), ('dérailleur usé', '{vélo§été}', NULL),
                         ('rosier grimpant', '{été}', 'Forêt');
    SELECT labels FROM mlc_train('m', 'TABLE t', options => '{"label_separator": "§"}',
                                 taxonomy => $$SELECT 'vélo' AS label, 'à pédales' AS name$$);
    SELECT mlc_predict('CRÈME', 1), mlc_tokens('Brûlée'),
           mlc_predict('crème', 1, options => '{"allow": ["vélo"]}');
    SELECT label FROM mlc_labels;
    SELECT * FROM mlc_scores('forêt');
    SELECT labels FROM mlc_rank_clusters('forêt');
    SELECT * FROM mlc_evaluate('m', 'SELECT body, to_jsonb(labels) FROM t');
    SELECT digest FROM mlc_versions;
};
my $expected = $node->safe_psql('UTF8', $french);
like($expected, qr/^3\n\{pâtisserie\}\|\{brulee\}\|\{vélo\}\n/, 'UTF8');
is($node->safe_psql($_, $french), $expected, "$_ gives the same model and results")
  for qw(LATIN1 SQL_ASCII);

my $tree = q{
    SELECT labels FROM mlc_train('tree', 'TABLE t', taxonomy => $$
        SELECT 'pâtisserie' AS label, 'goûter' AS parent$$);
    SELECT path FROM mlc_predict_paths('crème', 1, 'tree');
    SELECT label, parent FROM mlc_hierarchy WHERE parent IS NOT NULL;
    SELECT term FROM mlc_explain('Ça, où ? CRÈME', 'pâtisserie', 1, 'tree');
    SELECT label FROM mlc_evaluate_labels('tree', $$VALUES ('crème brûlée', 'thé')$$);
};
is( $node->safe_psql($_, $tree),
    "4\n{goûter,pâtisserie}\npâtisserie|goûter\nCRÈME\npâtisserie\nthé",
    "$_ keeps the spelling of paths, links, terms and evaluated labels") for qw(UTF8 LATIN1 SQL_ASCII);

my $learn = q{
    BEGIN;
    SELECT FROM mlc_learn('m', 'Thé glacé', '{goûter}');
    SELECT FROM mlc_relabel('m', 'goûter', 'café');
    SELECT body, labels, mlc_predict('the glace', 1, 'm') FROM mlc_examples;
    SELECT mlc_forget('m', 'THÉ GLACÉ');
    ROLLBACK;
};
is($node->safe_psql($_, $learn), "Thé glacé|{café}|{café}\nt", "$_ keeps the spelling of examples")
  for qw(UTF8 LATIN1 SQL_ASCII);

my $fields = q{
    BEGIN;
    CREATE TABLE plats AS SELECT body AS "libellé", ARRAY[title] AS "thème", labels FROM t;
    SELECT metrics -> 'fields' ? 'libellé'
    FROM mlc_train('f', $$SELECT to_jsonb(p) - 'labels', labels FROM plats AS p$$);
    SELECT term FROM mlc_explain('{"libellé": "crème"}', 'pâtisserie', 1, 'f');
    SELECT FROM mlc_auto_tag('plats', '{libellé,thème}'::name[], 'labels', 'f', '{"k": 1, "learn": true}');
    INSERT INTO plats VALUES ('brûlée', '{Déjà}') RETURNING labels;
    UPDATE plats SET labels = '{thé}' WHERE "libellé" = 'brûlée';
    SELECT body FROM mlc_examples;
    ROLLBACK;
};
is( $node->safe_psql($_, $fields),
    qq(t\nlibellé: crème\n{pâtisserie}\n{"libellé": "brûlée", "thème": ["Déjà"]}),
    "$_ keeps the spelling of fields") for qw(UTF8 LATIN1 SQL_ASCII);

like(errors_in('LATIN1', q{SELECT mlc_train('n', 'TABLE t', options => '{"côté": 1}')}),
    qr/ERROR: .*"côté"/, 'an error is converted');
like(errors_in('LATIN1', q{SELECT mlc_train('n', $$VALUES ('un', 'été'), ('deux', 'Été')$$)}),
    qr/NOTICE: .*"Été" and "été"/, 'so is a notice');

# Case folding turns the micro sign into a Greek letter.
is($node->safe_psql('LATIN1', "SELECT (mlc_tokens('µm'))[1]"),
    '\u03BCm', 'a character that the encoding lacks is escaped');

# The stored text is cut in the middle of a character, at one of the two offsets.
my $japanese = q{
    SELECT labels FROM mlc_train('j', $$VALUES ('パンを焼く', '料理'), ('自転車が壊れた', '趣味')$$,
                                 options => '{"max_chars": 20}');
    CREATE TABLE long AS SELECT start || repeat('自転車', 100000) AS body FROM unnest('{"",a}'::text[]) AS start;
    SELECT mlc_predict(body, 1, 'j'), mlc_tokens(body, 'j') FROM long;
};
$expected = $node->safe_psql('UTF8', $japanese);
like($expected, qr/^2\n\{趣味\}/, 'Japanese in UTF8');
is($node->safe_psql('EUC_JP', $japanese), $expected, 'and in EUC_JP');

is( $node->safe_psql(
        'SQL_ASCII', q{
            SELECT rows FROM mlc_train('b', $$VALUES (E'loaf \xff\xfe \xc3', 'baking'),
                                                     (E'\x80\x80 chain\xe2\x82', 'cycling')$$);
            SELECT mlc_predict(E'\xf0\x9f loaf \xc3', 1, 'b'), mlc_tokens(E'\xff loaf \xe2', 'b'),
                   mlc_predict(repeat(E'\x80', 10000000), 1, 'b')}),
    "2\n{baking}|{loaf}|{}",
    'invalid bytes in a text are passed over');
is( $node->safe_psql(
        'SQL_ASCII', q{SELECT term FROM mlc_explain(E'\xffLoaf\xc3 chain', 'baking', 1, 'b')}),
    'Loaf', 'and are no part of a term');
like(
    errors_in('SQL_ASCII', q{SELECT mlc_train('c', $$VALUES ('loaf', E'caf\xe9')$$)}),
    qr/ERROR: .*not valid UTF-8/,
    'in a label they are refused');
like(
    errors_in('SQL_ASCII', q{SELECT mlc_train('c', $$SELECT 'a', 'b', E'\xe9' AS split$$)}),
    qr/ERROR:  invalid split "\\xE9"/,
    'and in a message they are escaped');
is($node->safe_psql('SQL_ASCII', "SELECT count(*) FROM mlc_models WHERE name = 'c'"),
    0, 'with nothing stored');

done_testing();
