//! Services behind TLS.

use std::process::Command;
use std::sync::Arc;

use greenroom_test_support::{Process, StandIn};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tempfile::TempDir;

use crate::failures::assert_each_failure_has_its_code;
use crate::running;

/// A stand-in with a certificate for `subject`, and the folder that holds that certificate as `cert.pem`.
fn behind_tls(subject: &str) -> (StandIn, TempDir) {
    let folder = TempDir::new().unwrap();
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out cert.pem -days 2 \
         -subj /CN=shop -addext subjectAltName={subject} -addext basicConstraints=critical,CA:FALSE"
    );
    let made = Command::new("openssl").args(arguments.split(' ')).current_dir(folder.path()).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    let certificate = CertificateDer::from_pem_file(folder.path().join("cert.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.path().join("key.pem")).unwrap();
    let builder = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let config = Arc::new(builder.with_no_client_auth().with_single_cert(vec![certificate], key).unwrap());
    let wrap = move |stream| Box::new(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream)) as _;
    (StandIn::start_behind(wrap), folder)
}

fn url_flag(shop: &StandIn) -> String {
    format!("--set=services.shop.url={}", shop.url().replace("http:", "https:"))
}

#[test]
fn each_failure_has_its_code_over_tls() {
    let (shop, folder) = behind_tls("IP:127.0.0.1");
    let authority = format!("--set=services.shop.ca_file={}", folder.path().join("cert.pem").display());
    assert_each_failure_has_its_code(&shop, &[url_flag(&shop), authority]);
}

#[test]
fn certificate_must_be_trusted_and_must_name_the_host() {
    let world = running("local response, _, detail = service.request('shop') print(response and 'trusted' or detail)");
    for (subject, trusted, printed) in [
        ("IP:127.0.0.1", "cert.pem", "trusted"),
        ("IP:127.0.0.1", "absent.pem", "invalid peer certificate: UnknownIssuer"),
        ("DNS:other.example", "cert.pem", "invalid peer certificate: certificate not valid for name"),
    ] {
        let (shop, folder) = behind_tls(subject);
        let mut command = world.command("run", &[&url_flag(&shop), "--set=services.shop.retries=0"]);
        command.env("SSL_CERT_FILE", folder.path().join(trusted)).env_remove("SSL_CERT_DIR");
        let outcome = Process::start(&mut command).finish();
        assert!(outcome.stdout.starts_with(printed), "{outcome:?}");
        assert_eq!(shop.asked().len(), usize::from(printed == "trusted"));
    }
}
