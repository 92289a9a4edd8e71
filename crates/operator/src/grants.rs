use anyhow::{Result, bail};
use weir_core::DEFAULT_DOMAIN;

/// Which namespaces may write to which domains.
pub struct Grants(Vec<(String, String)>);

impl Grants {
    pub fn new(own_namespace: &str, pairs: &[String]) -> Result<Self> {
        let mut grants = vec![(DEFAULT_DOMAIN.to_owned(), own_namespace.to_owned())];
        for pair in pairs.iter().filter(|pair| !pair.trim().is_empty()) {
            match pair.split('=').map(str::trim).collect::<Vec<_>>()[..] {
                [domain, namespace] if !domain.is_empty() && domain != "*" && !namespace.is_empty() => {
                    grants.push((domain.to_owned(), namespace.to_owned()));
                }
                _ => bail!("--grants: {pair:?} is not DOMAIN=NAMESPACE; write it like edge=platform"),
            }
        }
        Ok(Self(grants))
    }

    pub fn allow(&self, namespace: &str, domain: &str) -> bool {
        namespace == domain || self.0.iter().any(|(granted, to)| granted == domain && (to == namespace || to == "*"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_writes_to_its_own_domain_and_to_those_granted() {
        let grants = Grants::new("weir", &["edge = sre".into(), "shared=*".into(), String::new()]).unwrap();

        for (namespace, domain) in [("shop", "shop"), ("weir", "default"), ("sre", "edge"), ("shop", "shared")] {
            assert!(grants.allow(namespace, domain), "{namespace} to {domain}");
        }
        for (namespace, domain) in [("shop", "default"), ("shop", "edge"), ("weir", "shop"), ("edge", "sre")] {
            assert!(!grants.allow(namespace, domain), "{namespace} to {domain}");
        }
    }

    #[test]
    fn a_grant_without_a_namespace_is_refused_with_the_form_to_use() {
        let error = Grants::new("weir", &["edge".into()]).err().unwrap();
        assert_eq!(error.to_string(), "--grants: \"edge\" is not DOMAIN=NAMESPACE; write it like edge=platform");
    }
}
