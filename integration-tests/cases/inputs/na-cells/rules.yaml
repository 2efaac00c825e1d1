streams:
  e: {time: ts}
patterns:
  - PATTERN p := A FROM e AS A WHERE A.gust > 20 SELECT A.gust INTO out
