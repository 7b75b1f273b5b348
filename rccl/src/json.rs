//! Mapping our types to JSON values and back.
//!
//! `nojson` reads and writes the text. `serde_json` and `jzon` can compare numbers with their own
//! values, which breaks type inference in our users' programs, as `tests/first_release` shows.
//!
//! The macros here stand in for serde's derive, which would make every user compile `syn`. A reader
//! ignores fields that it does not know, so a format can gain some.

use std::borrow::Cow;
use std::fmt;
use std::time::{Duration, SystemTime};

use nojson::{DisplayJson, JsonFormatter, JsonParseError, JsonValueKind, RawJson, RawJsonValue};

#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    /// `None` is a number that no field of ours can hold, such as a fraction.
    Number(Option<u64>),
    String(String),
    Array(Vec<Value>),
    Object(Vec<(Cow<'static, str>, Value)>),
}

impl Value {
    pub(crate) fn object(fields: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        Self::Object(fields.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    /// A missing field is null.
    pub(crate) fn get(&self, name: &str) -> &Self {
        let Self::Object(fields) = self else { return &Self::Null };
        fields.iter().rfind(|(key, _)| key == name).map_or(&Self::Null, |(_, value)| value)
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub(crate) fn dump(&self) -> String {
        nojson::Json(self).to_string()
    }

    /// The parser has limited the depth.
    fn read(raw: RawJsonValue<'_, '_>) -> Result<Self, JsonParseError> {
        Ok(match raw.kind() {
            JsonValueKind::Null => Self::Null,
            JsonValueKind::Boolean => Self::Bool(raw.try_into()?),
            JsonValueKind::Integer | JsonValueKind::Float => Self::Number(raw.try_into().ok()),
            JsonValueKind::String => Self::String(raw.try_into()?),
            JsonValueKind::Array => {
                Self::Array(raw.to_array()?.map(Self::read).collect::<Result<_, _>>()?)
            }
            JsonValueKind::Object => {
                let field = |(key, value)| Ok((String::try_from(key)?.into(), Self::read(value)?));
                Self::Object(raw.to_object()?.map(field).collect::<Result<_, _>>()?)
            }
        })
    }
}

impl DisplayJson for Value {
    fn fmt(&self, f: &mut JsonFormatter<'_, '_>) -> fmt::Result {
        match self {
            Self::Null => f.value(None::<u64>),
            Self::Bool(flag) => f.value(flag),
            Self::Number(number) => f.value(number),
            Self::String(text) => f.value(text),
            Self::Array(items) => f.value(items),
            Self::Object(fields) => {
                f.object(|f| fields.iter().try_for_each(|(key, value)| f.member(key, value)))
            }
        }
    }
}

/// What is wrong with a value, and where in it.
pub(crate) type Problem = String;

pub(crate) trait Json: Sized {
    fn to_value(&self) -> Value;

    fn from_value(value: &Value) -> Result<Self, Problem>;

    /// The value as one line of text.
    fn to_line(&self) -> String {
        self.to_value().dump()
    }

    fn from_line(text: &str) -> Result<Self, Problem> {
        Self::from_value(&parse(text)?)
    }
}

pub(crate) fn parse(text: &str) -> Result<Value, Problem> {
    RawJson::parse(text)
        .and_then(|json| Value::read(json.value()))
        .map_err(|problem| problem.to_string())
}

pub(crate) fn field<T: Json>(object: &Value, name: &str) -> Result<T, Problem> {
    T::from_value(object.get(name)).map_err(|problem| format!("{name}: {problem}"))
}

pub(crate) fn expected(what: &str) -> Problem {
    format!("expected {what}")
}

macro_rules! whole_numbers {
    ($($type:ty),+) => {$(
        impl Json for $type {
            fn to_value(&self) -> Value {
                Value::Number(Some(*self as u64))
            }

            fn from_value(value: &Value) -> Result<Self, Problem> {
                let number = if let Value::Number(number) = value { *number } else { None };
                number.and_then(|number| number.try_into().ok()).ok_or_else(|| expected("a whole number"))
            }
        }
    )+};
}

whole_numbers!(u32, u64, usize);

impl Json for bool {
    fn to_value(&self) -> Value {
        Value::Bool(*self)
    }

    fn from_value(value: &Value) -> Result<Self, Problem> {
        if let Value::Bool(flag) = value { Ok(*flag) } else { Err(expected("true or false")) }
    }
}

/// Whole microseconds.
impl Json for Duration {
    fn to_value(&self) -> Value {
        u64::try_from(self.as_micros()).unwrap_or(u64::MAX).to_value()
    }

    fn from_value(value: &Value) -> Result<Self, Problem> {
        u64::from_value(value).map(Self::from_micros)
    }
}

/// Whole microseconds since 1970.
impl Json for SystemTime {
    fn to_value(&self) -> Value {
        self.duration_since(Self::UNIX_EPOCH).unwrap_or_default().to_value()
    }

    fn from_value(value: &Value) -> Result<Self, Problem> {
        Self::UNIX_EPOCH.checked_add(Duration::from_value(value)?).ok_or_else(|| expected("a time"))
    }
}

impl<T: Json> Json for Option<T> {
    fn to_value(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::to_value)
    }

    fn from_value(value: &Value) -> Result<Self, Problem> {
        (!matches!(value, Value::Null)).then(|| T::from_value(value)).transpose()
    }
}

impl<T: Json> Json for Box<T> {
    fn to_value(&self) -> Value {
        T::to_value(self)
    }

    fn from_value(value: &Value) -> Result<Self, Problem> {
        T::from_value(value).map(Self::new)
    }
}

impl<T: Json> Json for Vec<T> {
    fn to_value(&self) -> Value {
        Value::Array(self.iter().map(T::to_value).collect())
    }

    fn from_value(value: &Value) -> Result<Self, Problem> {
        let Value::Array(items) = value else { return Err(expected("a list")) };
        items.iter().map(T::from_value).collect()
    }
}

/// A struct is an object. A field can have another key, and one marked `?` can be missing.
macro_rules! json_struct {
    ($type:ty { $($field:ident $(= $key:literal)?),* $(; $($optional:ident $(= $optional_key:literal)? ?),+)? }) => {
        impl $crate::json::Json for $type {
            fn to_value(&self) -> $crate::json::Value {
                $crate::json::Value::object([
                    $(([$($key,)? stringify!($field)][0], self.$field.to_value()),)*
                    $($(([$($optional_key,)? stringify!($optional)][0], self.$optional.to_value()),)+)?
                ])
            }

            fn from_value(value: &$crate::json::Value) -> std::result::Result<Self, $crate::json::Problem> {
                if !matches!(value, $crate::json::Value::Object(_)) {
                    return Err($crate::json::expected("an object"));
                }
                Ok(Self {
                    $($field: $crate::json::field(value, [$($key,)? stringify!($field)][0])?,)*
                    $($($optional: $crate::json::field::<Option<_>>(
                        value, [$($optional_key,)? stringify!($optional)][0],
                    )?.unwrap_or_default(),)+)?
                })
            }
        }
    };
}

/// An enum with no data is a string.
macro_rules! json_names {
    ($type:ty { $($variant:ident = $name:literal),+ }) => {
        impl $crate::json::Json for $type {
            fn to_value(&self) -> $crate::json::Value {
                match self {
                    $(Self::$variant => $crate::json::Value::String($name.into()),)+
                }
            }

            fn from_value(value: &$crate::json::Value) -> std::result::Result<Self, $crate::json::Problem> {
                match value.as_str() {
                    $(Some($name) => Ok(Self::$variant),)+
                    _ => Err($crate::json::expected(&format!("one of {}", [$($name),+].join(", ")))),
                }
            }
        }
    };
}

/// An enum with data is an object, whose `"is"` names the variant.
macro_rules! json_enum {
    ($type:ty { $($variant:ident { $($field:ident),* }),+ }) => {
        impl $crate::json::Json for $type {
            fn to_value(&self) -> $crate::json::Value {
                match self {$(
                    Self::$variant { $($field),* } => $crate::json::Value::object([
                        ("is", $crate::json::Value::String(stringify!($variant).into())),
                        $((stringify!($field), $field.to_value()),)*
                    ]),
                )+}
            }

            fn from_value(value: &$crate::json::Value) -> std::result::Result<Self, $crate::json::Problem> {
                match value.get("is").as_str() {
                    $(Some(stringify!($variant)) => Ok(Self::$variant {
                        $($field: $crate::json::field(value, stringify!($field))?),*
                    }),)+
                    _ => Err($crate::json::expected("a known kind")),
                }
            }
        }
    };
}

/// A type that is displayed and parsed as text is a string.
macro_rules! json_text {
    ($($type:ty),+) => {$(
        impl $crate::json::Json for $type {
            fn to_value(&self) -> $crate::json::Value {
                $crate::json::Value::String(self.to_string())
            }

            fn from_value(value: &$crate::json::Value) -> std::result::Result<Self, $crate::json::Problem> {
                let text = value.as_str().ok_or_else(|| $crate::json::expected("a string"))?;
                text.parse::<$type>().map_err(|problem| problem.to_string())
            }
        }
    )+};
}

json_text!(String, std::net::SocketAddr);

pub(crate) use {json_enum, json_names, json_struct, json_text};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_character_comes_back() {
        let text: String = ('\0'..='\u{ff}').chain(['\u{2028}', '😀']).collect();
        assert!(!text.to_line().contains(|character| character < ' '));
        assert_eq!(String::from_line(&text.to_line()), Ok(text));
        assert_eq!(String::from_line(r#""\ud83d\ude00""#).unwrap(), "😀");
    }

    #[test]
    fn numbers_are_exact_or_refused() {
        assert_eq!(u64::from_line(&u64::MAX.to_line()), Ok(u64::MAX));
        for text in ["-1", "1.5", "4294967296"] {
            assert_eq!(Option::<u32>::from_line(text), Err(expected("a whole number")));
        }
    }
}
