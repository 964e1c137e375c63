//! A NATS with an operator, as hosted ones have, whose users come with a `.creds` file.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use greenroom_test_support::Nats;
use nkeys::KeyPair;
use serde_json::{Value as Json, json};

use crate::regions::{ClusterWorld, Region, scripts};

fn jwt(issuer: &KeyPair, subject: &KeyPair, mut claims: Json) -> String {
    claims["version"] = json!(2);
    let body = json!({ "iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "nats": claims });
    let parts = [json!({ "typ": "JWT", "alg": "ed25519-nkey" }), body];
    let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

/// The server's configuration, and the `.creds` file of a user whose account requires `max_bytes`.
fn issue() -> (String, String) {
    let (operator, user) = (KeyPair::new_operator(), KeyPair::new_user());
    let (system, game) = (KeyPair::new_account(), KeyPair::new_account());
    let limits = json!({
        "subs": -1, "data": -1, "payload": -1, "conn": -1, "streams": 10, "consumer": 10,
        "disk_storage": 1 << 30, "max_bytes_required": true,
    });
    let configuration = format!(
        "operator: {:?}\nsystem_account: {2}\nresolver: MEMORY\nresolver_preload {{ {2}: {:?}, {3}: {4:?} }}\n",
        jwt(&operator, &operator, json!({ "type": "operator" })),
        jwt(&operator, &system, json!({ "type": "account" })),
        system.public_key(),
        game.public_key(),
        jwt(&operator, &game, json!({ "type": "account", "limits": limits })),
    );
    let credentials = format!(
        "-----BEGIN NATS USER JWT-----\n{}\n------END NATS USER JWT------\n\n\
        -----BEGIN USER NKEY SEED-----\n{}\n------END USER NKEY SEED------\n",
        jwt(&game, &user, json!({ "type": "user", "subs": -1, "data": -1, "payload": -1 })),
        user.seed().unwrap(),
    );
    (configuration, credentials)
}

#[test]
fn credentials_file_lets_a_world_in_however_it_was_pasted() {
    let (world, (configuration, text)) = (scripts("plain"), issue());
    world.write("../nats.conf", configuration);
    let nats = Nats::start(&["-c", world.beside("nats.conf").to_str().unwrap()]);
    let utf16 = format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.clone().into_bytes(), text.trim_end().into(), text.replace('\n', " \n  ").into(), utf16] {
        world.write("../east.creds", bytes);
        let east = world.region("east", &nats.address, &["cluster.credentials_file=east.creds"]);
        assert_eq!(east.gauge("connected"), 1.0, "{}", east.process.stderr.text());
        east.stop();
    }
}
