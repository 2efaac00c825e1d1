streams:
  e: {time: ts, null_values: [NA], fields: {gust: float}}
patterns:
  - PATTERN p := A FROM e AS A WHERE A.gust > 20 SELECT A.gust INTO out
