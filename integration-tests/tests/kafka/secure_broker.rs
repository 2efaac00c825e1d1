//! One Apache Kafka broker with TLS, SASL and an authorizer.

use std::ffi::CString;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use integration_tests::{App, Broker, free_port};
use rdkafka::bindings as raw;

use crate::pairs_app;

pub const PASSWORD: &str = "correct-horse-battery";

/// `admin` may do anything, under every mechanism. The tests' own clients are anonymous.
pub struct SecureBroker {
    pub broker: Broker,
    sasl_port: u16,
    mutual_tls_port: u16,
}

pub fn secure_broker() -> &'static SecureBroker {
    static SHARED: OnceLock<SecureBroker> = OnceLock::new();
    SHARED.get_or_init(SecureBroker::start)
}

fn openssl(folder: &Path, arguments: &str) {
    let output = Command::new("openssl").args(arguments.split(' ')).current_dir(folder).output();
    let output = output.expect("these tests need the openssl command");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// An authority, and what it has signed: `broker.pem` and `admin.crt`.
pub fn make_certificates(folder: &Path) {
    let new = |name: &str| {
        format!(
            "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} \
             -keyout {name}.key -out {name}.crt"
        )
    };
    let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    openssl(folder, &new("ca"));
    openssl(folder, &new("stranger"));
    openssl(folder, &format!("{} {signed}", new("admin")));
    openssl(folder, &format!("{} {signed} -addext subjectAltName=IP:127.0.0.1", new("broker")));
    let parts = ["broker.key", "broker.crt"].map(|name| std::fs::read(folder.join(name)).unwrap());
    std::fs::write(folder.join("broker.pem"), parts.concat()).unwrap();
}

impl SecureBroker {
    fn start() -> Self {
        let (sasl_port, mutual_tls_port) = (free_port(), free_port());
        let broker = Broker::start_with(|folder, command| {
            make_certificates(folder);
            let [_, plain, controller] =
                [0, 1, 2].map(|at| command.get_args().nth(at).unwrap().display());
            let (at, security) = (folder.display(), "org.apache.kafka.common.security");
            let properties = format!(
                r#"
listeners=PLAINTEXT://127.0.0.1:{plain},CONTROLLER://127.0.0.1:{controller},\
  SASL_SSL://127.0.0.1:{sasl_port},SSL://127.0.0.1:{mutual_tls_port}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL
ssl.keystore.type=PEM
ssl.keystore.location={at}/broker.pem
ssl.truststore.type=PEM
ssl.truststore.location={at}/ca.crt
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
listener.name.sasl_ssl.plain.sasl.jaas.config={security}.plain.PlainLoginModule required \
  user_admin="{PASSWORD}" user_limited="{PASSWORD}";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config={security}.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={security}.scram.ScramLoginModule required;
listener.name.sasl_ssl.oauthbearer.sasl.jaas.config={security}.oauthbearer.OAuthBearerLoginModule \
  required unsecuredLoginStringClaim_sub="broker";
connections.max.reauth.ms=3600000
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:admin;User:CN=admin
"#
            );
            std::fs::write(folder.join("extra.properties"), properties).unwrap();
            let scram =
                |bits| format!("--add-scram\nSCRAM-SHA-{bits}=[name=admin,password={PASSWORD}]\n");
            std::fs::write(folder.join("format.arguments"), scram(256) + &scram(512)).unwrap();
        });
        Self { broker, sasl_port, mutual_tls_port }
    }

    pub fn file(&self, name: &str) -> String {
        self.broker.folder().join(name).display().to_string()
    }

    fn app(&self, port: u16, protocol: &str) -> App {
        let mut app = pairs_app(&self.broker.kafka);
        app.set("kafka/bootstrap_servers", &format!("127.0.0.1:{port}"))
            .set("kafka/properties/security.protocol", protocol)
            .set("kafka/properties/ssl.ca.location", &self.file("ca.crt"));
        app
    }

    pub fn mutual_tls_app(&self) -> App {
        self.app(self.mutual_tls_port, "ssl")
    }

    pub fn sasl_app(&self, mechanism: &str) -> App {
        let mut app = self.app(self.sasl_port, "sasl_ssl");
        app.set("kafka/properties/sasl.mechanism", mechanism);
        app
    }

    pub fn password_app(&self, mechanism: &str, user: &str, password: &str) -> App {
        let mut app = self.sasl_app(mechanism);
        app.write("password", &format!("{password}\n"));
        app.set("kafka/properties/sasl.username", user)
            .set("kafka/properties/sasl.password_file", "password");
        app
    }

    /// Lets the user `limited` do this to a resource. A name that ends in `*` is a prefix.
    pub fn allow(&self, operation: &str, resource: &str, name: &str) {
        use raw::{
            rd_kafka_AclOperation_t::*, rd_kafka_AclPermissionType_t::*,
            rd_kafka_ResourcePatternType_t::*, rd_kafka_ResourceType_t::*,
        };
        let operation = match operation {
            "Read" => RD_KAFKA_ACL_OPERATION_READ,
            "Write" => RD_KAFKA_ACL_OPERATION_WRITE,
            "Delete" => RD_KAFKA_ACL_OPERATION_DELETE,
            "Describe" => RD_KAFKA_ACL_OPERATION_DESCRIBE,
            "DescribeConfigs" => RD_KAFKA_ACL_OPERATION_DESCRIBE_CONFIGS,
            other => panic!("no operation {other}"),
        };
        let resource = match resource {
            "topic" => RD_KAFKA_RESOURCE_TOPIC,
            "group" => RD_KAFKA_RESOURCE_GROUP,
            "transactional id" => RD_KAFKA_RESOURCE_TRANSACTIONAL_ID,
            other => panic!("no resource {other}"),
        };
        let (name, pattern) = match name.strip_suffix('*') {
            Some(prefix) => (CString::new(prefix).unwrap(), RD_KAFKA_RESOURCE_PATTERN_PREFIXED),
            None => (CString::new(name).unwrap(), RD_KAFKA_RESOURCE_PATTERN_LITERAL),
        };
        let admin = self.broker.kafka.admin();
        let client = admin.inner().native_ptr();
        // SAFETY: rdkafka has no call for ACLs. Each pointer is made and freed here.
        unsafe {
            let mut acl = raw::rd_kafka_AclBinding_new(
                resource,
                name.as_ptr(),
                pattern,
                c"User:limited".as_ptr(),
                c"*".as_ptr(),
                operation,
                RD_KAFKA_ACL_PERMISSION_TYPE_ALLOW,
                std::ptr::null_mut(),
                0,
            );
            let queue = raw::rd_kafka_queue_new(client);
            raw::rd_kafka_CreateAcls(client, &mut acl, 1, std::ptr::null(), queue);
            let answer = raw::rd_kafka_queue_poll(queue, -1);
            assert_eq!(raw::rd_kafka_event_error(answer) as i32, 0);
            raw::rd_kafka_event_destroy(answer);
            raw::rd_kafka_queue_destroy(queue);
            raw::rd_kafka_AclBinding_destroy(acl);
        }
    }

    /// The broker applies changes in order, so once it knows a later topic it knows the ACLs.
    pub fn await_acls(&self) {
        self.broker.kafka.create_topic(&format!("after-acls-{}", fastrand::u32(..)), 1);
    }
}
