//! Writing the stored form, which is `postcard`'s wire format and is read with `postcard`.
//!
//! Every operation is encoded twice, as a command and in its event. `postcard`'s own writer makes a
//! call to copy each number, and can fail at each field; this one is about three times as fast.

use serde::Serialize;
use serde::ser;

/// Appends the stored form of `value` to `bytes`.
#[inline]
pub fn encode<T: Serialize + ?Sized>(value: &T, bytes: &mut Vec<u8>) {
    let Ok(()) = value.serialize(Encoder(bytes));
}

struct Encoder<'a>(&'a mut Vec<u8>);

#[derive(Debug, thiserror::Error)]
enum Never {}

impl ser::Error for Never {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        panic!("stored types always encode: {message}")
    }
}

type Done = Result<(), Never>;

impl Encoder<'_> {
    /// Seven bits a byte, lowest first, with the top bit set on all but the last.
    #[inline(always)]
    fn varint(self, value: u64) -> Self {
        if value < 0x80 {
            self.0.push(value as u8);
        } else if value < 1 << 56 {
            let halves = (value & 0x0fff_ffff) | (value >> 28) << 32;
            let pairs = (halves & 0x3fff_0000_3fff) | (halves & 0x0fff_c000_0fff_c000) << 2;
            let groups = (pairs & 0x007f_007f_007f_007f) | (pairs & 0x3f80_3f80_3f80_3f80) << 1;
            let unused = groups.leading_zeros() / 8;
            let word = groups | 0x0080_8080_8080_8080 >> (8 * unused);
            self.0.extend_from_slice(&word.to_le_bytes());
            self.0.truncate(self.0.len() - unused as usize);
        } else {
            long_varint(self.0, value.into());
        }
        self
    }

    #[inline(always)]
    fn field<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        value.serialize(Encoder(self.0))
    }
}

#[inline(never)]
fn long_varint(bytes: &mut Vec<u8>, mut value: u128) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

/// Defines methods of the serializer, each as its arguments and a body in terms of `$out`.
macro_rules! methods {
    ($out:ident; $($name:ident $(<$generic:ident>)? ($($argument:tt: $kind:ty),*) -> $result:ty $body:block)*) => {
        $(#[inline(always)]
        fn $name $(<$generic: Serialize + ?Sized>)? (self, $($argument: $kind),*) -> Result<$result, Never> {
            #[allow(unused_variables)]
            let $out = self;
            $body
        })*
    };
}

type Name = &'static str;

impl ser::Serializer for Encoder<'_> {
    type Ok = ();
    type Error = Never;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn is_human_readable(&self) -> bool {
        false
    }

    methods! { out;
        serialize_bool(value: bool) -> () { out.serialize_u8(value.into()) }
        serialize_u8(value: u8) -> () { out.0.push(value); Ok(()) }
        serialize_u16(value: u16) -> () { out.serialize_u64(value.into()) }
        serialize_u32(value: u32) -> () { out.serialize_u64(value.into()) }
        serialize_u64(value: u64) -> () { out.varint(value); Ok(()) }
        serialize_u128(value: u128) -> () {
            match u64::try_from(value) {
                Ok(value) => drop(out.varint(value)),
                Err(_) => long_varint(out.0, value),
            }
            Ok(())
        }
        serialize_i8(value: i8) -> () { out.serialize_u8(value as u8) }
        serialize_i16(value: i16) -> () { out.serialize_i64(value.into()) }
        serialize_i32(value: i32) -> () { out.serialize_i64(value.into()) }
        serialize_i64(value: i64) -> () { out.serialize_u64((value << 1 ^ value >> 63) as u64) }
        serialize_i128(value: i128) -> () { out.serialize_u128((value << 1 ^ value >> 127) as u128) }
        serialize_f32(value: f32) -> () { out.0.extend(value.to_le_bytes()); Ok(()) }
        serialize_f64(value: f64) -> () { out.0.extend(value.to_le_bytes()); Ok(()) }
        serialize_char(value: char) -> () { out.serialize_str(value.encode_utf8(&mut [0; 4])) }
        serialize_map(length: Option<usize>) -> Self { out.serialize_seq(length) }
        serialize_str(text: &str) -> () { out.serialize_bytes(text.as_bytes()) }
        serialize_bytes(bytes: &[u8]) -> () { out.varint(bytes.len() as u64).0.extend_from_slice(bytes); Ok(()) }
        serialize_none() -> () { out.serialize_u8(0) }
        serialize_some<T>(value: &T) -> () { value.serialize(out.varint(1)) }
        serialize_unit() -> () { Ok(()) }
        serialize_unit_struct(_: Name) -> () { Ok(()) }
        serialize_unit_variant(_: Name, index: u32, _: Name) -> () { out.serialize_u32(index) }
        serialize_newtype_struct<T>(_: Name, value: &T) -> () { value.serialize(out) }
        serialize_newtype_variant<T>(_: Name, index: u32, _: Name, value: &T) -> () {
            value.serialize(out.varint(index.into()))
        }
        serialize_seq(length: Option<usize>) -> Self { Ok(out.varint(length.expect("lists know their length") as u64)) }
        serialize_tuple(_: usize) -> Self { Ok(out) }
        serialize_tuple_struct(_: Name, _: usize) -> Self { Ok(out) }
        serialize_tuple_variant(_: Name, index: u32, _: Name, _: usize) -> Self { Ok(out.varint(index.into())) }
        serialize_struct(_: Name, _: usize) -> Self { Ok(out) }
        serialize_struct_variant(_: Name, index: u32, _: Name, _: usize) -> Self { Ok(out.varint(index.into())) }
    }
}

/// The parts of anything compound simply follow one another.
macro_rules! compounds {
    ($($compound:ident::$method:ident($($name:ty)?),)*) => {
        $(impl ser::$compound for Encoder<'_> {
            type Ok = ();
            type Error = Never;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Done {
                self.field(value)
            }

            #[inline(always)]
            fn end(self) -> Done {
                Ok(())
            }
        })*
    };
}

compounds! {
    SerializeSeq::serialize_element(),
    SerializeTuple::serialize_element(),
    SerializeTupleStruct::serialize_field(),
    SerializeTupleVariant::serialize_field(),
    SerializeStruct::serialize_field(Name),
    SerializeStructVariant::serialize_field(Name),
}

impl ser::SerializeMap for Encoder<'_> {
    type Ok = ();
    type Error = Never;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        self.field(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.field(value)
    }

    fn end(self) -> Done {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::encode;

    #[test]
    fn writes_what_postcard_writes() {
        for shift in 0..127 {
            for number in
                [(1_i128 << shift) - 1, 1 << shift, 0x5a5a_1234_9876_c3c3_7e7e_0f0f >> shift]
            {
                let signed =
                    (number, -number, number as i64, number as i32, number as i16, number as i8);
                let value =
                    (signed, number as u64, number as u16, Some("账户"), vec![number as u8; shift]);
                let map = std::collections::BTreeMap::from([('账', (number as f32, 0.5_f64))]);
                let (value, mut bytes) = ((value, map), Vec::new());
                encode(&value, &mut bytes);
                assert_eq!(bytes, postcard::to_stdvec(&value).unwrap(), "{number}");
            }
        }
    }
}
