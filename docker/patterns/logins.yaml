patterns:
  - |
    PATTERN brute_force := Fail[3+] SEQ Ok
    FROM logins AS Fail, logins AS Ok
    PARTITION BY user
    WHERE Fail.result = 'fail' AND Ok.result = 'ok'
    WITHIN 10 MINUTES
    CONSUMING ALL
    SELECT user, COUNT(Fail) AS failures
    INTO alerts
tests:
  - name: three failures, then a success
    given:
      - logins: {user: ada, result: fail}
      - logins: {user: ada, result: fail}
      - logins: {user: ada, result: fail}
      - logins: {user: ada, result: ok}
    expect:
      alerts: [{user: ada, failures: 3}]
