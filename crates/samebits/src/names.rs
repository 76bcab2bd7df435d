//! Enums that users name in text.

/// Defines an enum whose variants print and parse as the given names. Parsing ignores case, and
/// its error lists the valid names.
macro_rules! named_enum {
    (
        $(#[$attribute:meta])*
        pub enum $enum:ident as $what:literal {
            $($(#[$variant_attribute:meta])* $variant:ident = $name:literal,)+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $enum {
            $($(#[$variant_attribute])* $variant,)+
        }

        impl $enum {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name that users type.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }

        impl std::fmt::Display for $enum {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $enum {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                match Self::ALL.iter().find(|variant| variant.name().eq_ignore_ascii_case(text)) {
                    Some(&variant) => Ok(variant),
                    None => $crate::error::bail!(
                        Value,
                        "unknown {} {text:?}; expected one of: {}",
                        $what,
                        $crate::names::list(Self::ALL)
                    ),
                }
            }
        }
    };
}

pub(crate) use named_enum;

/// The items, separated by commas.
pub(crate) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
