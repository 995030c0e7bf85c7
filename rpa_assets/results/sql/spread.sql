-- The mean of each cell, its variance and its degrees of freedom. Every interval and every comparison starts here.
-- `scores` names a table of (cell, stratum, seed, item, character, dialogue, by_dialogue, score). A cell's strata weigh
-- equally: they are the columns of an average, and any other cell has one.
CREATE OR REPLACE MACRO spread(scores) AS TABLE
WITH item_seeds AS (
    SELECT
        cell, stratum, seed, item, min(character) AS character, min(dialogue) AS dialogue,
        bool_or(by_dialogue) AS by_dialogue, avg(score) AS score
    FROM query_table(scores)
    WHERE score IS NOT NULL
    GROUP BY cell, stratum, seed, item
),

between_seeds AS (
    SELECT cell, count(*) AS seeds, coalesce(var_samp(mean) / count(*), 0) AS seed_variance
    FROM (
        SELECT cell, avg(mean) AS mean
        FROM (SELECT cell, seed, avg(score) AS mean FROM item_seeds GROUP BY cell, seed, stratum)
        GROUP BY cell, seed
    )
    GROUP BY cell
),

item_means AS (
    SELECT
        cell, stratum, item, min(character) AS character, min(dialogue) AS dialogue,
        bool_or(by_dialogue) AS by_dialogue, avg(score) AS score
    FROM item_seeds
    GROUP BY cell, stratum, item
),

strata AS (
    SELECT
        cell, stratum, avg(score) AS mean, count(*) AS items, min(character) <> max(character) AS several_characters,
        1 / count(*) OVER (PARTITION BY cell) AS weight
    FROM item_means
    GROUP BY cell, stratum
),

-- The unit is what was held out: the character, or else the dialogue. One character alone is no sample of characters.
cluster_parts AS (
    SELECT
        cell, unit, cluster,
        min(known_character) AS first_character,
        max(known_character) AS last_character,
        weight * count(*) / items AS share,
        weight * sum(mean - score) / nullif(items - count(*), 0) AS shift
    FROM (
        SELECT
            *,
            CASE
                WHEN character <> '' AND several_characters AND NOT by_dialogue THEN 'character'
                WHEN dialogue IS NOT NULL THEN 'dialogue'
                ELSE 'item'
            END AS unit,
            CASE unit WHEN 'character' THEN character WHEN 'dialogue' THEN dialogue ELSE item END AS cluster,
            CASE WHEN by_dialogue THEN character ELSE '' END AS known_character
        FROM item_means
        JOIN strata USING (cell, stratum)
    )
    GROUP BY cell, stratum, unit, cluster, weight, items
),

-- `shift` is how far the cell's mean moves when the cluster is left out.
clusters AS (
    SELECT
        cell, unit, sum(share) AS share, sum(shift) AS shift, bool_or(shift IS NULL) AS is_all,
        CASE WHEN min(first_character) = max(last_character) THEN min(first_character) ELSE '' END AS character
    FROM cluster_parts
    GROUP BY cell, unit, cluster
),

-- Known characters are no sample, so dialogues vary within each. Those with no fellow of their character are pooled.
blocks AS (
    SELECT
        cell, count(*) AS size, min(unit) AS unit, bool_or(is_all) AS is_all, sum(share ^ 2) AS squared_shares,
        count(*) * coalesce(var_samp(shift), sum(shift) ^ 2) AS squares
    FROM (SELECT *, CASE WHEN count(*) OVER (PARTITION BY cell, character) > 1 THEN character ELSE '' END AS block FROM clusters)
    GROUP BY cell, block
),

jackknife AS (
    SELECT
        cell,
        sum(size)::BIGINT AS clusters,
        min(unit) AS clustered_by,
        bool_or(is_all) AS one_cluster,
        (1 - 1 / sum(size)) ^ 2 * sum(squares) AS item_variance,
        -- A few large clusters among many small ones count as few (Kish), and each block's mean costs its share.
        greatest(
            floor((ceil(1 / sum(squared_shares) - 1e-9) - 1) * (sum(size) - count(*)) / greatest(sum(size) - 1, 1) + 1e-9), 1
        ) AS item_freedom
    FROM blocks
    GROUP BY cell
)

SELECT
    cell, mean, items, seeds, clusters, clustered_by, seed_variance,
    coalesce(item_variance, 0) + seed_variance AS variance,
    -- What is left of no variance after rounding.
    sqrt(variance) <= 1e-12 * greatest(abs(mean), 1) AS flat,
    CASE
        WHEN one_cluster THEN 0
        WHEN seeds < 3 OR flat THEN item_freedom
        -- Three seeds say little about their own variance, so they lower the degrees of freedom (Satterthwaite).
        ELSE least(
            item_freedom,
            floor(variance ^ 2 / (item_variance ^ 2 / item_freedom + seed_variance ^ 2 / (seeds - 1)) + 1e-9)
        )
    END AS freedom
FROM (SELECT cell, avg(mean) AS mean, sum(items)::BIGINT AS items FROM strata GROUP BY cell)
JOIN between_seeds USING (cell)
JOIN jackknife USING (cell);
