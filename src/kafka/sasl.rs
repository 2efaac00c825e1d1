//! The SASL mechanisms that need more than their properties handed to librdkafka.

use std::sync::Arc;

use super::oauth::{self, Issuer, Property, Tokens};

/// librdkafka takes either name.
const MECHANISM: [&str; 2] = ["sasl.mechanism", "sasl.mechanisms"];
/// As the Java client's plug-in names it.
const MSK_IAM: &str = "AWS_MSK_IAM";
const REGION: &str = "aws.region";

pub enum Sasl {
    /// librdkafka needs no help.
    Native,
    Oidc(Issuer),

    #[cfg(feature = "aws-msk-iam")]
    MskIam(super::msk_iam::Signer),
}

impl Sasl {
    pub fn of(property: Property, servers: &str) -> Result<Self, String> {
        let mechanism = MECHANISM.into_iter().find_map(property);
        let protocol = property("security.protocol").unwrap_or_default().to_ascii_lowercase();
        let issuer = Issuer::of(property)?;
        if property(REGION).is_some() && mechanism != Some(MSK_IAM) {
            return Err(format!("`{REGION}` needs `sasl.mechanism: {MSK_IAM}`"));
        }
        match (mechanism, issuer) {
            (Some(MSK_IAM), Some(_)) => Err(format!("`{MSK_IAM}` and OIDC exclude each other")),
            // Whoever reads a token may use it.
            (Some(MSK_IAM), None) if protocol != "sasl_ssl" => {
                Err(format!("`{MSK_IAM}` needs `security.protocol: sasl_ssl`"))
            }
            (Some(MSK_IAM), None) => Self::msk_iam(region(property, servers)?),
            (_, Some(issuer)) => Ok(Self::Oidc(issuer)),
            (None | Some("GSSAPI"), None)
                if protocol.starts_with("sasl") && !cfg!(feature = "kerberos") =>
            {
                Err(lacking("GSSAPI, the default `sasl.mechanism`,", "kerberos"))
            }
            _ => Ok(Self::Native),
        }
    }

    #[cfg(feature = "aws-msk-iam")]
    fn msk_iam(region: String) -> Result<Self, String> {
        Ok(Self::MskIam(super::msk_iam::Signer { region }))
    }

    #[cfg(not(feature = "aws-msk-iam"))]
    fn msk_iam(_: String) -> Result<Self, String> {
        Err(lacking(MSK_IAM, "aws-msk-iam"))
    }

    /// Returns after the first attempt to get one.
    pub fn start_tokens(self) -> Option<Arc<Tokens>> {
        match self {
            Self::Native => None,
            Self::Oidc(issuer) => Some(Tokens::start(issuer)),
            #[cfg(feature = "aws-msk-iam")]
            Self::MskIam(signer) => Some(Tokens::start(signer)),
        }
    }
}

fn lacking(mechanism: &str, feature: &str) -> String {
    format!("{mechanism} needs a build with `--features {feature}`, such as the image")
}

/// A property as librdkafka is to get it. None for one that is ours alone.
pub fn for_librdkafka<'a>(name: &'a str, value: &'a str) -> Option<(&'a str, &'a str)> {
    match name {
        _ if name == REGION || oauth::PROPERTIES.contains(&name) => None,
        _ if MECHANISM.contains(&name) && value == MSK_IAM => Some((name, "OAUTHBEARER")),
        _ => Some((name, value)),
    }
}

/// Left alone, each client runs `kinit` through a shell every minute, and waits for it even with no
/// keytab to give it. Kerberos's own library renews tickets from `KRB5_CLIENT_KTNAME`.
pub fn kerberos_default(property: Property) -> Option<(&'static str, &'static str)> {
    let asks_for_kinit = ["sasl.kerberos.keytab", "sasl.kerberos.kinit.cmd"];
    let is_asked = asks_for_kinit.into_iter().any(|name| property(name).is_some());
    (!is_asked).then_some(("sasl.kerberos.min.time.before.relogin", "0"))
}

/// The one given, or that in a broker's name, or that of the environment.
fn region(property: Property, servers: &str) -> Result<String, String> {
    let named = servers.split(',').find_map(|server| {
        let (start, _) = server.split_once(".amazonaws.com")?;
        start.rsplit('.').next()
    });
    let given = property(REGION).or(named).map(String::from);
    let region = given.or_else(|| std::env::var("AWS_REGION").ok()).unwrap_or_default();
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    match !region.is_empty() && region.chars().all(is_allowed) {
        true => Ok(region),
        false => Err(format!("`{MSK_IAM}` needs a region such as `{REGION}: eu-west-1`")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IAM: [(&str, &str); 2] = [("sasl.mechanism", MSK_IAM), ("security.protocol", "SASL_SSL")];

    fn refusal(properties: &[(&'static str, &'static str)]) -> Option<String> {
        let property = |name: &str| Some(properties.iter().rfind(|it| it.0 == name)?.1);
        Sasl::of(&property, "b-1.a.b.c2.kafka.eu-west-1.amazonaws.com:9098").err()
    }

    #[test]
    fn the_region_is_read_from_a_brokers_name_unless_it_is_given() {
        for (servers, expected) in [
            ("b-1.fraud.abc123.c2.kafka.eu-west-1.amazonaws.com:9098,other", "eu-west-1"),
            ("boot-abc.c1.kafka-serverless.us-east-2.amazonaws.com:9098", "us-east-2"),
            ("b-1.fraud.abc123.c2.kafka.cn-north-1.amazonaws.com.cn:9098", "cn-north-1"),
        ] {
            assert_eq!(region(&|_| None, servers).as_deref(), Ok(expected));
            assert_eq!(region(&|_| Some("sa-east-1"), servers).as_deref(), Ok("sa-east-1"));
        }
    }

    #[test]
    fn what_cannot_work_is_named() {
        for (properties, named) in [
            (&[IAM[0], ("security.protocol", "sasl_plaintext")][..], "sasl_ssl"),
            (&[IAM[0], IAM[1], (REGION, "Europe (Ireland)")], "needs a region"),
            (&[(REGION, "eu-west-1")], "needs `sasl.mechanism"),
        ] {
            assert!(refusal(properties).unwrap().contains(named), "{named}");
        }
    }

    #[test]
    fn a_mechanism_needs_its_feature() {
        let names = |properties, feature| refusal(properties).map(|why| why.contains(feature));
        let lacks = |has: bool| (!has).then_some(true);
        assert_eq!(names(&IAM[..], "aws-msk-iam"), lacks(cfg!(feature = "aws-msk-iam")));
        assert_eq!(names(&IAM[1..], "kerberos"), lacks(cfg!(feature = "kerberos")));
    }
}
