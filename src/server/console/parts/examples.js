// Patterns to start from.

/** On the demo's city, where they run as they are. */
const CITY = {
  "One event": `PATTERN big_load := F
FROM factories AS F
WHERE F.kw > 400
SELECT F.id, F.district, F.kw
INTO alerts`,
  "A sequence": `PATTERN wind_drop := Windy SEQ Calm
FROM wind_turbines AS Windy, wind_turbines AS Calm
PARTITION BY id
WHERE Calm.kw < Windy.kw / 2
WITHIN 5 SECONDS
SUPPRESS FOR 5 SECONDS
INTO alerts`,
  "A count in a window": `PATTERN busy_office := Peak[3+]
FROM offices AS Peak
PARTITION BY id
WHERE Peak.kw > 60
WITHIN 10 SECONDS
CONSUMING ALL
SELECT id, COUNT(Peak) AS peaks, MAX(Peak.kw) AS most_kw
INTO alerts`,
  "Something that doesn't happen": `PATTERN no_sun := Dim SEQ NOT Bright FOR 3 SECONDS
FROM solar_panels AS Dim, solar_panels AS Bright
PARTITION BY district
WHERE Dim.kw < 10 AND Bright.kw >= 10
SUPPRESS FOR 1 MINUTE RESET ON Bright
INTO alerts`,
};

/** For any application: the stream is its first, and the fields are to be renamed. */
const GENERAL = {
  "One event": `PATTERN large_amount := E
FROM $stream AS E
WHERE E.amount > 1000
INTO $sink`,
  "A sequence": `PATTERN small_then_large := Small SEQ Large
FROM $stream AS Small, $stream AS Large
PARTITION BY user
WHERE Small.amount < 1 AND Large.amount > 500
WITHIN 10 MINUTES
INTO $sink`,
  "A count in a window": `PATTERN many_failures := Fail[5+]
FROM $stream AS Fail
PARTITION BY user
WHERE Fail.result = 'fail'
WITHIN 10 MINUTES
CONSUMING ALL
SELECT user, COUNT(Fail) AS failures
INTO $sink`,
  "Something that doesn't happen": `PATTERN gone_quiet := Seen SEQ NOT Again FOR 5 MINUTES
FROM $stream AS Seen, $stream AS Again
PARTITION BY device
INTO $sink`,
};

/**
 * @param {boolean} demo
 * @param {import("../types.js").Stream[]} streams
 * @returns {[title: string, text: string][]}
 */
export function examples(demo, streams) {
  const quoted = (/** @type {string} */ name) =>
    /^[a-z_][\w./-]*$/i.test(name) ? name : `\`${name.replaceAll("`", "``")}\``;
  const stream = quoted(streams.find((each) => !each.fed_by_patterns)?.name ?? "events");
  const sink = quoted(streams.find((each) => each.fed_by_patterns && each.topic)?.name ?? "PRINT");
  return Object.entries(demo ? CITY : GENERAL).map(([title, text]) => [
    title,
    text.replace(/\$(stream|sink)/g, (_, name) => (name === "sink" ? sink : stream)),
  ]);
}
