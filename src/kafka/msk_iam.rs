//! Amazon MSK's IAM access control: an OAUTHBEARER token that is a signed request to connect.

use std::error::Error;
use std::ffi::CString;
use std::time::Duration;

use aws_types::region::Region;

use super::oauth::{Source, Token};

/// For all the sources of credentials together.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Signer {
    pub region: String,
}

impl Signer {
    fn sign(&self) -> Result<Token, Box<dyn Error>> {
        let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        // It loads the credentials anew, so those that were rotated are picked up.
        let token = aws_msk_iam_sasl_signer::generate_auth_token(Region::new(self.region.clone()));
        let (value, expires_ms) =
            executor.block_on(async { tokio::time::timeout(PATIENCE, token).await })??;
        Ok(Token { value: CString::new(value)?, expires_ms })
    }
}

impl Source for Signer {
    fn fetch(&self) -> Result<Token, String> {
        self.sign().map_err(|error| {
            let causes = std::iter::successors(Some(&*error), |&cause| cause.source());
            format!("no AWS credentials: {}", causes.last().unwrap_or(&*error))
        })
    }
}
