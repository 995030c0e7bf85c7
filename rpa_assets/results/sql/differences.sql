-- Parameter: a JSON list of the cells to compare. For each, the first model's scores less the second's, item by item.
WITH wanted AS (
    SELECT unnest(one)
    FROM (
        SELECT unnest($1::JSON::STRUCT(
            cell INTEGER, is_first BOOLEAN,
            study VARCHAR, model VARCHAR, benchmark VARCHAR, metric VARCHAR, judge VARCHAR, language VARCHAR
        )[]) AS one
    )
),

sides AS MATERIALIZED (
    SELECT
        cell, is_first, stratum, coalesce(seed, 0) AS seed, item, coalesce(turn, 0) AS turn,
        character, dialogue, by_dialogue, better, score
    FROM measurements AS m
    JOIN wanted AS w
        ON m.study = w.study AND m.model = w.model AND m.benchmark = w.benchmark AND m.metric = w.metric
        AND m.judge IS NOT DISTINCT FROM w.judge AND m.language IS NOT DISTINCT FROM w.language
),

-- Seeds are paired too, the shared ones first, since a model that RL trained starts from its own seed's SFT.
ranked_seeds AS (
    SELECT
        cell, is_first, seed,
        row_number() OVER (PARTITION BY cell, is_first ORDER BY shared_by DESC, seed) AS place,
        count(*) OVER (PARTITION BY cell, is_first) = 1 AS alone
    FROM (
        SELECT cell, is_first, seed, count(*) OVER (PARTITION BY cell, seed) AS shared_by
        FROM (SELECT DISTINCT cell, is_first, seed FROM sides)
    )
),

seed_pairs AS (
    SELECT a.cell, a.seed AS first_seed, b.seed AS second_seed, greatest(a.place, b.place) AS place
    FROM ranked_seeds AS a
    JOIN ranked_seeds AS b ON a.cell = b.cell AND (a.place = b.place OR a.alone OR b.alone)
    WHERE a.is_first AND NOT b.is_first
),

-- As in `intervals`, a metric that states no scale is taken to run from 0 to 1, unless some model's score shows otherwise.
scales AS MATERIALIZED (
    SELECT
        cell,
        CASE WHEN bool_and(is_share) THEN 0 ELSE min(lowest) END AS bottom,
        CASE WHEN bool_and(is_share) THEN 1 ELSE max(highest) END AS top
    FROM (
        SELECT
            study, benchmark, metric, judge, min(lowest) AS lowest, max(highest) AS highest,
            bool_and(score BETWEEN 0 AND 1 + 1e-9 AND lowest IS NULL AND highest IS NULL) AS is_share
        FROM measurements
        GROUP BY study, benchmark, metric, judge
    ) AS m
    JOIN wanted AS w
        ON m.study = w.study AND m.benchmark = w.benchmark AND m.metric = w.metric
        AND m.judge IS NOT DISTINCT FROM w.judge
    GROUP BY cell
),

-- An item that only one model has a row for is missing for the other.
both_sides AS MATERIALIZED (
    SELECT
        s.cell, stratum, place AS seed, item, min(character) AS character, min(dialogue) AS dialogue,
        bool_and(by_dialogue) AS by_dialogue, min(better) AS better,
        avg(score) FILTER (is_first) AS first_score, avg(score) FILTER (NOT is_first) AS second_score
    FROM sides AS s
    JOIN seed_pairs AS p ON p.cell = s.cell AND s.seed = CASE WHEN is_first THEN first_seed ELSE second_seed END
    GROUP BY s.cell, stratum, place, item, turn
),

paired AS MATERIALIZED (
    SELECT
        *,
        first_score - second_score AS score,
        coalesce(first_score, bottom) - coalesce(second_score, top) AS floor,
        coalesce(first_score, top) - coalesce(second_score, bottom) AS ceiling
    FROM both_sides
    JOIN scales USING (cell)
    WHERE first_score - second_score IS NOT NULL OR better <> 'neither'
),

counts AS (
    SELECT
        cell,
        count(DISTINCT item) FILTER (first_score IS NULL OR second_score IS NULL) AS missing,
        count(DISTINCT item) FILTER (first_score IS NULL) AS first_missing,
        count(DISTINCT item) FILTER (second_score IS NULL) AS second_missing
    FROM both_sides
    GROUP BY cell
),

sizes AS (
    SELECT
        cell, taken_over, avg(first_mean) AS first_mean, sum(differing)::BIGINT AS differing, max(largest) AS largest
    FROM (
        SELECT
            cell, taken_over,
            avg(first_score) AS first_mean, count(*) FILTER (size > 1e-12) AS differing, max(size) AS largest
        FROM (
            SELECT cell, taken_over, stratum, avg(first_score) AS first_score, max(abs(difference)) AS size
            FROM paired UNPIVOT (difference FOR taken_over IN (score AS 'scores', floor AS 'floors', ceiling AS 'ceilings'))
            GROUP BY cell, taken_over, stratum, item
        )
        GROUP BY cell, taken_over, stratum
    )
    GROUP BY cell, taken_over
)

SELECT *, top - bottom AS widest
FROM counts
JOIN scales USING (cell)
LEFT JOIN (FROM spreads('paired') JOIN sizes USING (cell, taken_over)) USING (cell);
