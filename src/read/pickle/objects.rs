//! Stands in for the objects that a pickle would have Python build. No name is looked up, and nothing is called.
//!
//! People save a snapshot as an `OrderedDict`, or beside a date, a tensor or their own settings. Each such object
//! becomes an empty container, which is enough to read the snapshots in and around it.

use super::ops::{BINPERSID, Cursor, REDUCE, STACK_GLOBAL};
use crate::read::error::Result;
use crate::read::snapshot::{Builder, Kind, Value};

/// Packages whose functions a pickle calls only to build data again. A name may also be one function.
const DATA_BUILDERS: [&str; 14] = [
    "collections",
    "datetime",
    "decimal",
    "pathlib",
    "types.SimpleNamespace",
    "numpy",
    "torch",
    "_codecs.encode",
    "builtins.set",
    "builtins.frozenset",
    "builtins.range",
    "__builtin__.set",
    "__builtin__.frozenset",
    "__builtin__.bytes",
];
/// No module and name together are longer.
const MAX_NAME_BYTES: usize = 512;

/// The operand of `GLOBAL`: a module and a name, each on a line. `None` if the bytes run out.
pub fn global(cursor: &mut Cursor, builder: &mut Builder) -> Result<Option<Value>> {
    let near = &cursor.rest()[..cursor.rest().len().min(MAX_NAME_BYTES)];
    let mut line_ends = memchr::memchr_iter(b'\n', near);
    let (Some(module_end), Some(name_end)) = (line_ends.next(), line_ends.next()) else {
        return if near.len() < MAX_NAME_BYTES {
            Ok(None)
        } else {
            Err(builder.damaged("a class has no name"))
        };
    };
    cursor.take(name_end + 1);
    let module = String::from_utf8_lossy(&near[..module_end]);
    let name = String::from_utf8_lossy(&near[module_end + 1..name_end]);
    named(format!("{module}.{name}"), builder).map(Some)
}

/// What `STACK_GLOBAL`, `REDUCE`, `NEWOBJ`, `NEWOBJ_EX` or `BINPERSID` leaves on the stack.
pub fn stand_in(op: u8, operands: &[Value], builder: &mut Builder) -> Result<Value> {
    if op == BINPERSID {
        return Ok(Value::OTHER);
    }
    if op == STACK_GLOBAL {
        let (Some(module), Some(name)) = (builder.text(operands[0]), builder.text(operands[1]))
        else {
            return Err(builder.damaged("a class has no name"));
        };
        if module.len() + name.len() > MAX_NAME_BYTES {
            return Err(builder.damaged("a class has no name"));
        }
        return named(format!("{module}.{name}"), builder);
    }
    match operands[0].kind {
        Kind::Global if op == REDUCE => note_call(operands[0], builder),
        Kind::Global | Kind::Object => {}
        _ => return Err(builder.damaged("something is called that is no class or function")),
    }
    Ok(Value::new(Kind::Object, 0))
}

fn named(name: String, builder: &mut Builder) -> Result<Value> {
    // In a damaged file, a stray byte may read as one of these opcodes.
    if !name
        .chars()
        .all(|c| c.is_alphanumeric() || "._<>-".contains(c))
    {
        return Err(builder.damaged("a class has no name"));
    }
    let id = builder.string(name.as_bytes()).data;
    if builder.first_global.is_none() {
        builder.first_global = Some(name);
    }
    Ok(Value::new(Kind::Global, id))
}

fn note_call(function: Value, builder: &mut Builder) {
    let name = builder
        .text(Value::new(Kind::Str, function.data))
        .unwrap_or_default();
    let is_in = |package: &str| {
        name.strip_prefix(package)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    if builder.foreign_call.is_none() && !DATA_BUILDERS.into_iter().any(is_in) {
        builder.foreign_call = Some(name.to_owned());
    }
}
