//! Attribute values, and the dictionaries that hold them.

use std::fmt::{self, Display};
use std::sync::Arc;

use crate::{Type, scan};

/// An attribute's text. That of a unit attribute is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attribute(Arc<str>);

impl Attribute {
    pub fn unit() -> Self {
        Self::default()
    }

    pub fn string(content: impl AsRef<[u8]>) -> Self {
        scan::quote(content.as_ref()).into()
    }

    /// A reference to a symbol, through the tables that enclose it.
    pub fn symbol(path: &[&str]) -> Self {
        let parts = path.iter().map(|name| format!("@{}", scan::quote(name.as_bytes())));
        parts.collect::<Vec<_>>().join("::").into()
    }

    /// A dense array, such as `array<i32: 1, 2>`.
    pub fn array(element: &str, items: impl IntoIterator<Item = impl Display>) -> Self {
        let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
        let colon = if items.is_empty() { "" } else { ": " };
        format!("array<{element}{colon}{}>", items.join(", ")).into()
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// The content of a string.
    pub fn as_bytes(&self) -> Option<Vec<u8>> {
        scan::between(&self.0, "\"", "\"").map(scan::unescape)
    }

    pub fn as_string(&self) -> Option<String> {
        Some(String::from_utf8_lossy(&self.as_bytes()?).into_owned())
    }

    /// `1.5` of `1.5 : f32`.
    pub fn without_type(&self) -> &str {
        self.0[..scan::extent(&self.0, b":").unwrap_or(self.0.len())].trim_end()
    }

    pub fn as_integer(&self) -> Option<i128> {
        match self.without_type() {
            "true" => Some(1),
            "false" => Some(0),
            digits => digits.parse().ok(),
        }
    }

    /// The items of a dense array.
    pub fn as_integers(&self) -> Option<Vec<i64>> {
        let content = scan::between(&self.0, "array<", ">")?;
        let items = content.split_once(':').map_or("", |(_, items)| items);
        scan::items(items).into_iter().map(|item| item.parse().ok()).collect()
    }

    /// The items of `[a, b]`.
    pub fn as_list(&self) -> Option<Vec<Attribute>> {
        let content = scan::between(&self.0, "[", "]")?;
        Some(scan::items(content).into_iter().map(Attribute::from).collect())
    }

    /// `#gpu.block` of `#gpu.block<x>`.
    pub fn mnemonic(&self) -> &str {
        self.0.split('<').next().unwrap_or_default()
    }

    /// `a` and `b` of `#dialect.name<a, b>`.
    pub fn parameters(&self) -> Vec<Attribute> {
        let content = self.0.split_once('<').map_or("", |(_, rest)| rest);
        scan::items(content).into_iter().map(Attribute::from).collect()
    }

    /// The case of an enumeration: `x` of `#gpu<dim x>` and of `#gpu.block<x>`.
    pub fn as_case(&self) -> Option<&str> {
        self.0.strip_suffix('>')?.rsplit(['<', ' ']).next()
    }

    /// The names of `@outer::@inner`.
    pub fn as_symbol(&self) -> Option<Vec<String>> {
        let mut path = Vec::new();
        let mut rest = self.text();
        loop {
            rest = rest.strip_prefix('@')?;
            let name = &rest[..scan::extent(rest, b":")?];
            path.push(Attribute::from(name).as_string().unwrap_or_else(|| name.into()));
            match rest[name.len()..].strip_prefix("::") {
                Some(inner) => rest = inner,
                None => return Some(path),
            }
        }
    }

    pub fn as_type(&self) -> Type {
        self.text().into()
    }
}

impl From<&str> for Attribute {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Attribute {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<&Type> for Attribute {
    fn from(value: &Type) -> Self {
        value.text().into()
    }
}

impl From<&Attribute> for Attribute {
    fn from(value: &Attribute) -> Self {
        value.clone()
    }
}

impl Display for Attribute {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Named attributes, in their printed order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attributes(pub Vec<(String, Attribute)>);

impl Attributes {
    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    pub fn set(&mut self, name: &str, value: Attribute) {
        match self.0.iter_mut().find(|(key, _)| key == name) {
            Some((_, old)) => *old = value,
            None => self.0.push((name.into(), value)),
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Attribute> {
        let position = self.0.iter().position(|(key, _)| key == name)?;
        Some(self.0.remove(position).1)
    }
}
