//! The chart's passwords. They are made in the cluster, so that rendering the chart again cannot change them.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use rand::distr::{Alphanumeric, SampleString};

const LENGTH: usize = 40;

/// Needs only the right to create Secrets: it never reads or changes one.
pub async fn create_once(name: &str, keys: &[String]) -> Result<()> {
    let client = Client::try_default().await.context("cannot find Kubernetes; set KUBECONFIG, or run in a pod")?;
    let passwords = keys.iter().map(|key| (key.clone(), Alphanumeric.sample_string(&mut rand::rng(), LENGTH)));
    let secret = Secret {
        metadata: ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() },
        string_data: Some(passwords.collect()),
        ..Secret::default()
    };
    match Api::<Secret>::default_namespaced(client).create(&PostParams::default(), &secret).await {
        Ok(_) => println!("Created the Secret {name}."),
        Err(kube::Error::Api(status)) if status.is_already_exists() => println!("Kept the Secret {name}."),
        Err(error) => return Err(error).with_context(|| format!("cannot create the Secret {name}")),
    }
    Ok(())
}
