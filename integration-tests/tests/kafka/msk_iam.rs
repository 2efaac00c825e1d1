//! IAM, with made-up credentials and a broker that checks their signature. AWS is never asked.

use integration_tests::Broker;

use crate::secure_broker::make_certificates;
use crate::{assert_finds_a_pair, pairs_app};

const KEY: &str = "TESTKEYID";
const SECRET: &str = "a/made+up/secret";
const SESSION: &str = "a/made+up/session=";

#[test]
fn a_signed_token_gets_in_and_its_secrets_are_never_logged() {
    let (broker, port) = Broker::start_listening("SASL_SSL", |folder| {
        make_certificates(folder);
        format!(
            r#"
ssl.keystore.type=PEM
ssl.keystore.location={}/broker.pem
sasl.enabled.mechanisms=OAUTHBEARER
listener.name.sasl_ssl.oauthbearer.sasl.server.callback.handler.class=plugins.IamValidator
listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=\
  org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
  unsecuredLoginStringClaim_sub="broker" \
  key="{KEY}" secret="{SECRET}" session="{SESSION}" region="eu-west-1";
"#,
            folder.display()
        )
    });
    let authority = broker.folder().join("ca.crt").display().to_string();
    let mut app = pairs_app(&broker.kafka);
    app.set("kafka/bootstrap_servers", &format!("127.0.0.1:{port}"))
        .set("kafka/properties/security.protocol", "sasl_ssl")
        .set("kafka/properties/ssl.ca.location", &authority)
        .set("kafka/properties/sasl.mechanism", "AWS_MSK_IAM")
        .set("kafka/properties/aws.region", "eu-west-1");

    // Credentials that come late are picked up.
    let mut service = app.spawn();
    service.wait_for_log("no AWS credentials");
    let profile = format!(
        "[default]\naws_access_key_id={KEY}\naws_secret_access_key={SECRET}\n\
         aws_session_token={SESSION}\n"
    );
    app.write("aws-credentials", &profile);
    service.wait_until_ready();
    service.stop();

    app.write("aws-credentials", "");
    app.export("AWS_ACCESS_KEY_ID", KEY).export("AWS_SESSION_TOKEN", SESSION);
    app.export("AWS_SECRET_ACCESS_KEY", "wrong").spawn().wait_for_log("cannot authenticate");

    app.export("AWS_SECRET_ACCESS_KEY", SECRET).set("log/level", "trace");
    let log = assert_finds_a_pair(&app);
    let start_of_any_token = "aHR0cHM6Ly9rYWZrYS5l";
    assert!([SECRET, SESSION, start_of_any_token].iter().all(|secret| !log.contains(secret)));
}
