-- The 97.5% quantile of Student's t, which DuckDB lacks. Past the last row it changes by less than 0.13%.
CREATE OR REPLACE VIEW student_t AS
SELECT
    freedom,
    CASE
        WHEN freedom <= 8 THEN [
            12.706204736, 4.302652730, 3.182446305, 2.776445105, 2.570581836, 2.446911851, 2.364624252, 2.306004135
        ][freedom]::DOUBLE
        -- The Cornish-Fisher expansion about the normal quantile z.
        ELSE z
            + (z ^ 3 + z) / (4 * freedom)
            + (5 * z ^ 5 + 16 * z ^ 3 + 3 * z) / (96 * freedom ^ 2)
            + (3 * z ^ 7 + 19 * z ^ 5 + 17 * z ^ 3 - 15 * z) / (384 * freedom ^ 3)
            + (79 * z ^ 9 + 776 * z ^ 7 + 1482 * z ^ 5 - 1920 * z ^ 3 - 945 * z) / (92160 * freedom ^ 4)
    END AS t
FROM range(1, 1001) AS degrees (freedom), (SELECT 1.959963984540054::DOUBLE AS z);
