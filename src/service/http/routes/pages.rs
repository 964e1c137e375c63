//! The web console's files, which are built into the binary.

use actix_web::HttpResponse;
use actix_web::http::header;
use actix_web::web::Path;

use super::not_found;

const FILES: &[(&str, &[u8])] = include!("../../../web/files.rs");
const POLICY: &str = "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'";

fn serve(name: &str) -> HttpResponse {
    let Some((_, bytes)) = FILES.iter().find(|(known, _)| *known == name) else { return not_found() };
    let content_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("lua") => "text/plain; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    HttpResponse::Ok()
        .content_type(content_type)
        .insert_header((header::CONTENT_SECURITY_POLICY, POLICY))
        .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .insert_header((header::CACHE_CONTROL, "no-cache"))
        .body(*bytes)
}

pub async fn index() -> HttpResponse {
    serve("index.html")
}

pub async fn file(name: Path<String>) -> HttpResponse {
    serve(&name)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn every_file_of_the_console_is_built_in() {
        let names = ["", "client/"].into_iter().flat_map(|prefix| {
            let folder = std::fs::read_dir(format!("{}/src/web/{prefix}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            folder.map(move |entry| format!("{prefix}{}", entry.unwrap().file_name().display()))
        });
        let is_served = |name: &String| [".html", ".js", ".css", ".svg", ".lua"].iter().any(|end| name.ends_with(end));
        let served = names.filter(is_served).filter(|name| name != "client/node.js");
        assert_eq!(BTreeSet::from_iter(served), super::FILES.iter().map(|(name, _)| name.to_string()).collect());
    }
}
