//! Finds what a GPU and its driver lack, beyond the least that is needed.

use super::driver::{self, Attribute, Version};
use crate::error::{Error, Result};
use crate::log;
use crate::plan::model::{Feature, Features};

const VARIABLE: &str = "WARPWEFT_WITHOUT";

/// Each feature with its name in the variable, its title, and the first driver that has it.
const FEATURES: [(Feature, &str, &str, Version); 6] = [
    (Feature::Sm90, "sm_90", "code for sm_90", Version::OLDEST),
    (Feature::Programmatic, "programmatic", "programmatic edges", Version(12030)),
    (Feature::LongLaunches, "long_launches", "loops in one launch", Version::OLDEST),
    (Feature::Conditional, "conditional", "conditional nodes", Version(12040)),
    (Feature::Cooperative, "cooperative", "cooperative launches", Version::OLDEST),
    (Feature::Partitions, "partitions", "green contexts", Version(12040)),
];

/// What the features depend on.
struct Facts {
    driver: Version,
    major: usize,
    can_cooperate: bool,
    is_under_mps: bool,
    has_watchdog: bool,
    masked: Vec<Feature>,
}

fn masked() -> Result<Vec<Feature>> {
    let Some(value) = log::setting(VARIABLE) else { return Ok(Vec::new()) };
    let named = |name: &str| FEATURES.iter().find(|known| known.1 == name.trim());
    let features = value.split(',').map(|name| Some(named(name)?.0)).collect::<Option<_>>();
    features.ok_or_else(|| {
        let expected = format!("a list of `{}`", FEATURES.map(|known| known.1).join("`, `"));
        Error::BadSetting { variable: VARIABLE, value, expected }
    })
}

pub fn check_setting() -> Result<()> {
    masked().map(drop)
}

pub fn of(device: driver::Device) -> Result<Features> {
    let driver = driver::version()?;
    Ok(Features::from(Facts {
        driver,
        major: device.attribute(Attribute::Major)?,
        can_cooperate: device.attribute(Attribute::CanCooperate)? != 0,
        is_under_mps: driver >= Version(12030) && device.attribute(Attribute::IsUnderMps)? != 0,
        has_watchdog: device.attribute(Attribute::HasWatchdog)? != 0,
        masked: masked()?,
    }))
}

impl From<Facts> for Features {
    fn from(facts: Facts) -> Self {
        let mut features = Self(Vec::new());
        for (feature, _, title, since) in FEATURES {
            let reason = match feature {
                _ if facts.masked.contains(&feature) => format!("{VARIABLE} says so"),
                Feature::Sm90 if facts.major < 9 => "the GPU is older".into(),
                // Only that code waits for a predecessor.
                Feature::Programmatic if !features.has(Feature::Sm90) => "they need sm_90".into(),
                _ if facts.driver < since => format!("they need a driver for {since}"),
                Feature::LongLaunches if facts.has_watchdog => {
                    "a display's watchdog ends long ones".into()
                }
                Feature::Conditional if !features.has(Feature::LongLaunches) => {
                    "they make a loop one launch".into()
                }
                // The body of a loop may have a cooperative kernel, which MPS forbids there.
                Feature::Conditional if facts.is_under_mps => "MPS is on".into(),
                Feature::Cooperative if !facts.can_cooperate => "the GPU has none".into(),
                _ => continue,
            };
            features.0.push((feature, format!("no {title}: {reason}")));
        }
        features
    }
}

#[cfg(test)]
mod tests {
    use super::Feature::*;
    use super::*;

    fn missing(change: impl FnOnce(&mut Facts)) -> Vec<Feature> {
        let mut facts = Facts {
            driver: Version(13000),
            major: 9,
            can_cooperate: true,
            is_under_mps: false,
            has_watchdog: false,
            masked: Vec::new(),
        };
        change(&mut facts);
        Features::from(facts).0.into_iter().map(|(feature, _)| feature).collect()
    }

    #[test]
    fn features_follow_the_driver_and_the_card() {
        assert_eq!(missing(|facts| facts.driver = Version(12040)), []);
        assert_eq!(missing(|facts| facts.driver = Version(12030)), [Conditional, Partitions]);
        assert_eq!(
            missing(|facts| facts.driver = Version(12020)),
            [Programmatic, Conditional, Partitions]
        );
        assert_eq!(missing(|facts| facts.major = 8), [Sm90, Programmatic]);
        assert_eq!(missing(|facts| facts.masked = vec![Sm90]), [Sm90, Programmatic]);
        assert_eq!(missing(|facts| facts.is_under_mps = true), [Conditional]);
        assert_eq!(missing(|facts| facts.has_watchdog = true), [LongLaunches, Conditional]);
        assert_eq!(missing(|facts| facts.can_cooperate = false), [Cooperative]);
    }
}
