-- Parameter: the study. For each benchmark and language, the facts of the stage whose constant output earns the most.
SELECT benchmark, language, arg_max(facts, (facts ->> 'constant_reward')::DOUBLE) AS facts
FROM (SELECT DISTINCT benchmark, language, fingerprint FROM item_scores WHERE study = $1 AND metric = 'reward')
JOIN stages USING (fingerprint)
WHERE (facts ->> 'constant_reward') IS NOT NULL
GROUP BY ALL;
