# yaml-language-server: $schema=../schemas/patterns.schema.json
# A sign-in from a country that the user hasn't signed in from for thirty days.
streams:
  sign_ins: {time: ts}
patterns:
  - |
    PATTERN first_seen := NOT Earlier FOR 30 DAYS SEQ New
    FROM sign_ins AS Earlier, sign_ins AS New
    PARTITION BY user, country
    SELECT user, country, New.ip
    INTO new_countries
tests:
  - name: a country is new the first time, and again after thirty days
    given:
      - sign_ins: {ts: 2025-01-01T08:00:00Z, user: ada, country: DE, ip: 192.0.2.1}
      - sign_ins: {ts: 2025-01-10T08:00:00Z, user: ada, country: DE, ip: 192.0.2.2}
      - sign_ins: {ts: 2025-01-11T08:00:00Z, user: ada, country: BR, ip: 192.0.2.3}
      - sign_ins: {ts: 2025-02-05T08:00:00Z, user: ada, country: DE, ip: 192.0.2.4}
      - sign_ins: {ts: 2025-02-15T08:00:00Z, user: ada, country: BR, ip: 192.0.2.5}
    expect:
      new_countries:
        - {user: ada, country: DE, ip: 192.0.2.1}
        - {user: ada, country: BR, ip: 192.0.2.3}
        - {user: ada, country: BR, ip: 192.0.2.5}
