# yaml-language-server: $schema=../schemas/patterns.schema.json
# Five or more failed logins and then a good one, within ten minutes: a guessed password.
streams:
  logins: {time: ts}
patterns:
  - |
    PATTERN brute_force := Fail[5+] SEQ Ok
    FROM logins AS Fail, logins AS Ok
    PARTITION BY user
    WHERE Fail.result = 'fail' AND Ok.result = 'ok'
    WITHIN 10 MINUTES
    CONSUMING ALL
    SELECT user, COUNT(Fail) AS failures, Ok.ip
    INTO break_ins
tests:
  - name: one alert holds all the failures, and the next login raises none
    given:
      - logins: {ts: 1000, user: ada, result: fail}
      - logins: {ts: 2000, user: ada, result: fail}
      - logins: {ts: 3000, user: ada, result: fail}
      - logins: {ts: 4000, user: ada, result: fail}
      - logins: {ts: 5000, user: ada, result: fail}
      - logins: {ts: 6000, user: ada, result: fail}
      - logins: {ts: 7000, user: ada, result: ok, ip: 203.0.113.7}
      - logins: {ts: 8000, user: ada, result: ok, ip: 203.0.113.7}
    expect:
      break_ins: [{user: ada, failures: 6, ip: 203.0.113.7}]
  - name: the failures of different users don't add up
    given:
      - logins: {ts: 1000, user: ada, result: fail}
      - logins: {ts: 2000, user: ada, result: fail}
      - logins: {ts: 3000, user: ada, result: fail}
      - logins: {ts: 4000, user: ada, result: fail}
      - logins: {ts: 5000, user: bob, result: fail}
      - logins: {ts: 6000, user: ada, result: ok}
    expect:
      break_ins: []
