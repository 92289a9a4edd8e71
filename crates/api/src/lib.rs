//! The types of Weir's JSON APIs, and their clients.

pub mod admin;
pub mod check;

/// A builder of HTTP clients that can speak TLS. Without a provider of cryptography, reqwest would panic.
pub fn http_client() -> reqwest::ClientBuilder {
    // Fails only when the program has already chosen a provider, which then serves.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, and is the one provider that Weir links")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
}
