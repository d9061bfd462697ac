//! Types that are written as one string.

use std::{fmt, marker::PhantomData, str::FromStr};

use serde::de;

/// Gives a type with `Display` and `FromStr` the same form in serde.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
                crate::text::parse(input)
            }
        }
    };
}

/// As [`serde_as_text`] in JSON and TOML, and as its one field in a snapshot.
macro_rules! serde_as_text_or_raw {
    ($type:ident) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                if serializer.is_human_readable() {
                    serializer.collect_str(self)
                } else {
                    self.0.serialize(serializer)
                }
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
                if input.is_human_readable() {
                    crate::text::parse(input)
                } else {
                    serde::Deserialize::deserialize(input).map(Self)
                }
            }
        }
    };
}

/// An enum of fixed words. `FromStr` takes any letter case, as people type it. So does serde for the
/// words marked `any_case`, which people write in files; in a signed format the spelling is exact.
macro_rules! keywords {
    ($(#[$meta:meta])* $case:ident $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($(#[$doc])* $variant,)+ }

        impl $name {
            /// The word.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = crate::Refusal;

            fn from_str(text: &str) -> crate::Result<Self> {
                let found = [$(Self::$variant),+].into_iter().find(|it| it.as_str().eq_ignore_ascii_case(text));
                found.ok_or_else(|| crate::refusal!(ArgumentInvalid, "{text:?} is not one of {}", [$($word),+].join(", ")))
            }
        }

        keywords!(@$case $name);
    };
    (@any_case $name:ident) => { serde_as_text!($name); };
    (@exact $name:ident) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
                use serde::de::Error;
                let text = smol_str::SmolStr::deserialize(input)?;
                match text.parse::<Self>().map_err(|refusal| Error::custom(refusal.message))? {
                    word if word.as_str() == text => Ok(word),
                    word => Err(Error::custom(format_args!("{text:?} must be written \"{word}\""))),
                }
            }
        }
    };
}

/// Reads a string and parses it, without copying it first.
pub(crate) fn parse<'de, T, D>(input: D) -> Result<T, D::Error>
where
    T: FromStr<Err = crate::Refusal>,
    D: de::Deserializer<'de>,
{
    struct Parse<T>(PhantomData<T>);

    impl<T: FromStr<Err = crate::Refusal>> de::Visitor<'_> for Parse<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(|refusal: crate::Refusal| E::custom(refusal.message))
        }
    }

    input.deserialize_str(Parse(PhantomData))
}

/// For `skip_serializing_if`: a field at its default is left out.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
