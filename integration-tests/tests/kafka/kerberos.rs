//! Kerberos, against MIT's KDC on loopback.

use std::process::Command;

use integration_tests::{App, Broker, Process, free_port, wait_until};
use tempfile::TempDir;

use crate::{assert_finds_a_pair, now_ms, pair, pairs_app, users};

const TICKET_SECONDS: i64 = 15;

struct Kdc {
    process: Process,
    folder: TempDir,
}

impl Kdc {
    fn start() -> Self {
        let (folder, address) =
            (tempfile::tempdir().unwrap(), format!("127.0.0.1:{}", free_port()));
        let at = folder.path().display();
        // With these defaults, no name is ever looked up.
        let settings = format!(
            "[libdefaults]\ndefault_realm = SEQUELA.TEST\ndns_lookup_kdc = false\n\
             dns_lookup_realm = false\ndns_canonicalize_hostname = false\nrdns = false\n\
             [realms]\nSEQUELA.TEST = {{\nkdc = {address}\nkdc_listen = {address}\n\
             kdc_tcp_listen = {address}\ndatabase_name = {at}/principals\n\
             key_stash_file = {at}/stash\n}}\n[logging]\nkdc = STDERR\n"
        );
        std::fs::write(folder.path().join("krb5.conf"), settings).unwrap();
        let tool = |line: &str| {
            let mut words = line.split(' ');
            let mut command = Command::new(words.next().unwrap());
            command.args(words).current_dir(folder.path());
            command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
            command.env("KRB5_CONFIG", "krb5.conf").env("KRB5_KDC_PROFILE", "krb5.conf");
            command
        };
        for line in [
            "kdb5_util create -s -P made-up",
            "kadmin.local addprinc -randkey kafka/127.0.0.1",
            "kadmin.local ktadd -k broker.keytab kafka/127.0.0.1",
            &format!("kadmin.local addprinc -randkey -maxlife {TICKET_SECONDS}s fraud"),
            "kadmin.local ktadd -k outdated.keytab fraud",
            "kadmin.local ktadd -k fraud.keytab fraud",
        ] {
            let output = tool(line).output().expect("Debian: krb5-kdc krb5-admin-server krb5-user");
            assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        }
        let mut process = Process::start(&mut tool("krb5kdc -n"), &folder.path().join("log"));
        process.wait_for_log("commencing operation");
        Self { process, folder }
    }

    fn file(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    fn logins(&self) -> usize {
        let log = self.process.log();
        log.lines().filter(|line| line.contains("AS_REQ") && line.contains("ISSUE")).count()
    }

    fn app(&self, broker: &Broker, port: u16) -> App {
        let mut app = pairs_app(&broker.kafka);
        app.set("kafka/bootstrap_servers", &format!("127.0.0.1:{port}"))
            .set("kafka/properties/security.protocol", "sasl_plaintext")
            .set("kafka/properties/sasl.mechanism", "GSSAPI")
            .export("KRB5_CONFIG", &self.file("krb5.conf"));
        app
    }
}

#[test]
fn a_keytab_gets_in_with_kinit_or_without_and_tickets_are_renewed() {
    let kdc = Kdc::start();
    let (broker, port) = Broker::start_listening("SASL_PLAINTEXT", |folder| {
        std::fs::copy(kdc.file("krb5.conf"), folder.join("krb5.conf")).unwrap();
        // Idle connections are closed, so that the clients must authenticate again.
        format!(
            r#"
connections.max.idle.ms=12000
sasl.enabled.mechanisms=GSSAPI
sasl.kerberos.service.name=kafka
listener.name.sasl_plaintext.gssapi.sasl.jaas.config=\
  com.sun.security.auth.module.Krb5LoginModule required isInitiator=false useKeyTab=true \
  storeKey=true keyTab="{}" principal="kafka/127.0.0.1@SEQUELA.TEST";
"#,
            kdc.file("broker.keytab")
        )
    });

    let mut app = kdc.app(&broker, port);
    app.export("KRB5CCNAME", &kdc.file("tickets"))
        .set("kafka/properties/sasl.kerberos.principal", "fraud")
        .set("kafka/properties/sasl.kerberos.keytab", &kdc.file("fraud.keytab"));
    assert_finds_a_pair(&app);

    // As in the image, there is no `kinit` to be found and no file to keep tickets in.
    let mut app = kdc.app(&broker, port);
    app.export("KRB5CCNAME", "MEMORY:").export("PATH", "");
    app.export("KRB5_CLIENT_KTNAME", &kdc.file("outdated.keytab"));
    app.spawn().wait_for_log("cannot authenticate");
    app.export("KRB5_CLIENT_KTNAME", &kdc.file("fraud.keytab"));
    let mut service = app.start();
    let (logins, expired) = (kdc.logins(), now_ms() + 1000 * TICKET_SECONDS);
    wait_until("the first ticket to expire", || now_ms() > expired);
    app.produce("APP.events", &pair("ann", 0));
    assert_eq!(users(app.reader("APP.pairs").at_least(1)), ["ann"]);
    wait_until("another login", || kdc.logins() > logins);
    service.stop();
}
