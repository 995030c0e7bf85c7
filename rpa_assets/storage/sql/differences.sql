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
        character, dialogue, by_dialogue, score
    FROM measurements AS m
    JOIN wanted AS w
        ON m.study = w.study AND m.model = w.model AND m.benchmark = w.benchmark AND m.metric = w.metric
        AND m.judge IS NOT DISTINCT FROM w.judge AND m.language IS NOT DISTINCT FROM w.language
    WHERE score IS NOT NULL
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

paired AS MATERIALIZED (
    SELECT
        a.cell, a.stratum, p.place AS seed, a.item, a.character, a.dialogue, a.by_dialogue,
        a.score AS first_score, a.score - b.score AS score
    FROM sides AS a
    JOIN sides AS b USING (cell, stratum, item, turn)
    JOIN seed_pairs AS p ON p.cell = a.cell AND p.first_seed = a.seed AND p.second_seed = b.seed
    WHERE a.is_first AND NOT b.is_first
),

sizes AS (
    SELECT cell, avg(first_mean) AS first_mean, sum(differing)::BIGINT AS differing, max(largest) AS largest
    FROM (
        SELECT cell, avg(first_score) AS first_mean, count(*) FILTER (size > 1e-12) AS differing, max(size) AS largest
        FROM (
            SELECT cell, stratum, avg(first_score) AS first_score, max(abs(score)) AS size
            FROM paired
            GROUP BY cell, stratum, item
        )
        GROUP BY cell, stratum
    )
    GROUP BY cell
),

-- As in `intervals`, a metric that states no scale is taken to run from 0 to 1, unless some model's score shows otherwise.
scales AS (
    SELECT
        cell,
        CASE WHEN bool_and(is_share) THEN 1 ELSE max(highest) - min(lowest) END AS widest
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
)

FROM spread('paired')
JOIN sizes USING (cell)
JOIN scales USING (cell);
