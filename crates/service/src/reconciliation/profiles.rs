//! Saved profiles, and the options that a run ends up with.

use std::collections::BTreeMap;

use jiff::fmt::temporal::DateTimePrinter;
use model::{Code, Problem, check_name};
use reconcile::Profile;
use reconcile::plan::Calendar;

use super::{ReconcileError, Reconciler, Result, decode, encode};
use crate::documents;

const PREFIX: &str = "reconcile/profile/";
const PROFILES_MAX: usize = 1000;
const PROFILE_BYTES_MAX: usize = 16 << 10;

impl Reconciler {
    pub fn profiles(&self) -> Result<BTreeMap<String, Profile>> {
        let named = documents::scan(&self.0.engine, PREFIX).map(|found| {
            let (key, document) = found?;
            Ok((key[PREFIX.len()..].to_owned(), decode(&key, document.body.as_bytes())?))
        });
        named.collect()
    }

    pub fn profile(&self, name: &str) -> Result<Profile> {
        self.saved(name)?.ok_or_else(|| ReconcileError::UnknownProfile(name.into()))
    }

    /// Replaces any profile of that name.
    pub fn save_profile(&self, by: &str, name: &str, profile: &Profile) -> Result<()> {
        check_name("profile", name)?;
        Calendar::of(profile)?;
        let (body, saved) = (encode(profile), self.profiles()?);
        if body.len() > PROFILE_BYTES_MAX
            || (saved.len() >= PROFILES_MAX && !saved.contains_key(name))
        {
            let message = format!(
                "at most {PROFILES_MAX} profiles are kept, of {PROFILE_BYTES_MAX} bytes each"
            );
            return Err(Problem::new(Code::TooLarge, message).into());
        }
        self.write(by, &[(format!("{PREFIX}{name}"), Some(body))])
    }

    /// Returns what it was.
    pub fn remove_profile(&self, by: &str, name: &str) -> Result<Profile> {
        let profile = self.profile(name)?;
        self.write(by, &[(format!("{PREFIX}{name}"), None)])?;
        Ok(profile)
    }

    fn saved(&self, name: &str) -> Result<Option<Profile>> {
        self.document(format!("{PREFIX}{name}"))
    }

    /// `options`, then the profile `named`, then the one that has the channel's name, then the
    /// configuration.
    pub(super) fn profile_for(
        &self,
        channel: &str,
        named: Option<&str>,
        options: Profile,
    ) -> Result<Profile> {
        let named = named.map(|name| self.profile(name)).transpose()?;
        let configured = self.0.channels.get(channel).map(|settings| settings.profile.clone());
        let others = [named, self.saved(channel)?, configured].into_iter().flatten();
        let mut profile = others.fold(options, Profile::or);
        if profile.table.timezone.is_none() {
            profile.table.timezone =
                DateTimePrinter::new().time_zone_to_string(&self.0.timezone).ok();
        }
        Ok(profile)
    }
}
