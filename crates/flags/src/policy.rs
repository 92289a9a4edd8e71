use clap::Args;
use weir_core::AttributePolicy;

// Every binary of an installation needs the same values.
#[derive(Args, Clone)]
pub struct PolicyFlags {
    /// Attributes whose values are stored, sent and shown only as digests
    #[arg(long, env = "WEIR_SECRET_ATTRIBUTES", value_name = "NAMES", value_delimiter = ',')]
    #[arg(default_value = "api_key,authorization")]
    secret_attributes: Vec<String>,

    /// The attribute that names a customer
    #[arg(long, env = "WEIR_CUSTOMER_ATTRIBUTE", value_name = "NAME", default_value = "customer")]
    customer_attribute: String,
}

impl PolicyFlags {
    pub fn get(&self) -> AttributePolicy {
        let names = self.secret_attributes.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
        AttributePolicy {
            secret_attributes: names.collect(),
            customer_attribute: self.customer_attribute.trim().to_owned(),
        }
    }
}
