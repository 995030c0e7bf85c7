-- The scores that means and comparisons are taken over. A column of an average is here twice: under its own name, and
-- as a stratum of the average.
CREATE OR REPLACE VIEW measurements AS
WITH own AS (
    SELECT
        s.study, s.model, s.benchmark, r.metric, r.judge, r.language, s.part, s.seed, r.fingerprint, r.item, r.turn,
        coalesce(r.character, '') AS character, r.dialogue, coalesce(r.split_by = 'dialogue', false) AS by_dialogue,
        r.status, r.trimmed, r.judge_id, r.served_by, r.lowest, r.highest,
        coalesce(r.better, 'higher') AS better,
        CASE r.status WHEN 'scored' THEN r.score WHEN 'unparsed' THEN coalesce(r.score, r.lowest, 0) END AS score
    -- A stage that several seeds share is one measurement.
    FROM (SELECT study, model, benchmark, part, fingerprint, build, min(seed) AS seed FROM study_stages GROUP BY ALL) AS s
    JOIN stored_item_scores AS r USING (fingerprint, build)
),

averaged AS (
    SELECT own.*, average
    FROM own
    JOIN averaged_columns USING (benchmark, metric)
),

-- A model that lacks a column which the others have gets no average: one over fewer would not compare with theirs.
whole AS (
    SELECT study, model, benchmark, average, judge, language, part
    FROM (
        SELECT
            study, model, benchmark, average, judge, language, part, count(score) > 0 AS scored,
            count(DISTINCT metric) OVER (PARTITION BY study, benchmark, average, judge, language, part) AS wanted
        FROM averaged
        GROUP BY study, model, benchmark, average, judge, language, part, metric
    )
    GROUP BY study, model, benchmark, average, judge, language, part
    HAVING count(*) FILTER (scored) = max(wanted)
)

SELECT *, metric AS stratum FROM own
UNION ALL
SELECT a.* EXCLUDE (average) REPLACE (a.average AS metric), a.metric
FROM averaged AS a
SEMI JOIN whole AS w
    ON (a.study, a.model, a.benchmark, a.average, a.judge, a.language, a.part)
    IS NOT DISTINCT FROM (w.study, w.model, w.benchmark, w.average, w.judge, w.language, w.part);
