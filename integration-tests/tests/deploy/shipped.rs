//! The installed binary and the image. Each needs a build of its own, so `make` runs these apart.

use std::process::Command;

use integration_tests::{
    App, Process, assert_same_matches, free_port, sequela, shared_kafka, wait_until,
};

use crate::support::{ALERT, Folder, LOGINS, PATTERNS, succeed};

fn app() -> App {
    let app = App::new(shared_kafka(), PATTERNS);
    app.create_topic("APP.logins", 1);
    app.produce("APP.logins", &LOGINS);
    app
}

fn expect_the_alert(app: &App) {
    assert_same_matches(app.reader("APP.alerts").at_least(1), &[ALERT.to_owned()]);
}

#[test]
#[ignore = "run by `make install-test`"]
fn installed_binary_runs_the_service_and_the_demo() {
    let app = app();
    let mut service = app.start();
    expect_the_alert(&app);
    service.stop();

    let (folder, address) = (Folder::new(), format!("127.0.0.1:{}", free_port()));
    let mut command = sequela();
    command.args(["demo", "--listen", &address]).current_dir(folder.path());
    let _demo = Process::start(&mut command, &folder.path().join("log"));
    let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    let get = |path: &str| client.get(format!("http://{address}{path}")).send().ok()?.text().ok();
    wait_until("a match in the demo", || {
        let counts =
            |line: &str| line.starts_with("sequela_matches_total") && !line.ends_with(" 0");
        get("/metrics").is_some_and(|text| text.lines().any(counts))
    });
    assert!(get("/").unwrap().contains("<script"), "the console is served");
}

fn podman(arguments: &str) -> Command {
    let mut command = Command::new("podman");
    command.args(["--runtime", "runc"]).args(arguments.split_whitespace());
    command
}

/// Removes the container even if the test fails.
struct Container(String);

impl Drop for Container {
    fn drop(&mut self) {
        podman(&format!("rm --force --ignore {}", self.0)).output().ok();
    }
}

#[test]
#[ignore = "run by `make container-test`"]
fn image_runs_read_only_and_without_root() {
    let run = "run --pull=never --network=host --ulimit nofile=4096:4096 --ulimit nproc=4096:4096
               --read-only --read-only-tmpfs=false --cap-drop=all --security-opt=no-new-privileges";
    let inside = |program: &str, argument: &str| {
        succeed(&mut podman(&format!(
            "{run} --rm --entrypoint {program} localhost/sequela {argument}"
        )))
    };
    assert_eq!(inside("id", "-u").trim(), "65532");
    let in_default_base =
        ["vdso", "ld-linux", "libc.", "libm.", "libresolv.", "libgcc_s.", "libssl.", "libcrypto."];
    let added =
        ["libsasl2.", "libgssapi_krb5.", "libkrb5", "libk5crypto.", "libcom_err.", "libkeyutils."];
    let plugin = format!("/usr/lib/{}-linux-gnu/sasl2/libgssapiv2.so", std::env::consts::ARCH);
    for program in ["/usr/local/bin/sequela", &plugin] {
        for library in inside("ldd", program).lines() {
            let is_known = in_default_base.iter().chain(&added).any(|name| library.contains(name));
            assert!(is_known && !library.contains("not found"), "{library}");
        }
    }

    let app = app();
    succeed(Command::new("chmod").args(["-R", "a+rX"]).arg(app.path("")));
    let container = Container(app.id.clone());
    let mut command =
        podman(&format!("{run} --name {} --env SEQUELA__HTTP__LISTEN=127.0.0.1:0", container.0));
    command.arg(format!("--volume={}:/etc/sequela:ro", app.path("").display()));
    let mut service = Process::start(command.arg("localhost/sequela"), &app.path("log"));
    expect_the_alert(&app);
    succeed(&mut podman(&format!("stop --time 30 {}", container.0)));
    assert!(service.wait_for_exit().success());
}
