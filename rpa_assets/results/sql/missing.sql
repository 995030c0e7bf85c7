-- The one rule for items without a score: a figure must hold whatever they would have scored (Manski's bounds).
-- `scores` is what `spread` takes, with each row's `floor` and `ceiling`: the least and the most that its score can be.
-- A cell has the spread of its `scores`. If some are missing, it has that of its `floors` and of its `ceilings` too.
CREATE OR REPLACE MACRO spreads(scores) AS TABLE
WITH gaps AS (
    SELECT cell FROM query_table(scores) GROUP BY cell HAVING count(score) < count(*) AND count(floor + ceiling) = count(*)
),

filled AS MATERIALIZED (
    SELECT 3 * cell AS cell, stratum, seed, item, character, dialogue, by_dialogue, score
    FROM query_table(scores)
    UNION ALL
    SELECT 3 * cell + fill, stratum, seed, item, character, dialogue, by_dialogue, [floor, ceiling][fill]
    FROM (FROM query_table(scores) SEMI JOIN gaps USING (cell)), range(1, 3) AS fills (fill)
)

SELECT * REPLACE (cell // 3 AS cell), ['scores', 'floors', 'ceilings'][cell % 3 + 1] AS taken_over
FROM spread('filled');
