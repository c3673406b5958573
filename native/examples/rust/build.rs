//! Writes Rust declarations from an ABI snapshot: the one that SPECULATIVE_SNAPSHOT names, or else
//! the newest beside the examples.

use std::{env, fmt::Write, fs, path::PathBuf};

#[derive(Default)]
struct Declaration<'a> {
    name: &'a str,
    kind: &'a str,
    /// Its own, or each field's.
    texts: Vec<&'a str>,
    size: &'a str,
}

/// A snapshot has one key on each line, indented by its depth. A real binding would use serde_json.
fn read(snapshot: &str) -> (&str, Vec<Declaration<'_>>) {
    let (mut version, mut declarations) = ("", Vec::<Declaration>::new());
    for line in snapshot.lines().take_while(|line| !line.starts_with("  \"kinds\"")) {
        let Some((key, value)) = line.split_once("\": ") else { continue };
        let (indent, key) = key.split_once('"').unwrap();
        let value = value.trim_end_matches(',').trim_matches('"');
        match (indent.len(), key, declarations.last_mut()) {
            (2, "abi", _) => version = value,
            (4, name, _) => declarations.push(Declaration { name, ..Default::default() }),
            (6, "kind", Some(last)) => last.kind = value,
            (6, "size", Some(last)) => last.size = value,
            (_, "text", Some(last)) => last.texts.push(value),
            _ => {}
        }
    }
    (version, declarations)
}

fn newest_snapshot() -> PathBuf {
    let version = |path: &PathBuf| -> Vec<u32> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        stem.split('.').filter_map(|n| n.parse().ok()).collect()
    };
    let files = fs::read_dir("../../abi").expect("set SPECULATIVE_SNAPSHOT to a snapshot");
    let paths = files.flatten().map(|file| file.path());
    paths.max_by_key(version).expect("there is no snapshot")
}

/// Of a C type such as `const char * const *`.
fn rust_type(c: &str) -> String {
    let c = c.trim().trim_end_matches("const").trim_end();
    if let Some(pointee) = c.strip_suffix('*').map(str::trim_end) {
        let is_const =
            pointee.ends_with("const") || (pointee.starts_with("const") && !pointee.ends_with('*'));
        let access = if is_const { "const" } else { "mut" };
        return format!("*{access} {}", rust_type(pointee));
    }
    match c.trim_start_matches("const ") {
        "char" => "std::ffi::c_char".into(),
        "float" => "f32".into(),
        "double" => "f64".into(),
        name if name == "void" || name.starts_with("struct ") => "std::ffi::c_void".into(),
        name => match name.strip_suffix("_t") {
            Some(integer) => integer.replace("uint", "u").replace("int", "i"),
            None => name.into(),
        },
    }
}

fn function_type(result: &str, parameters: &str) -> String {
    let parameters = parameters.trim_end_matches(");").split(',');
    let parameters: Vec<_> = parameters.filter(|c| *c != "void").map(rust_type).collect();
    let result = match result.trim() {
        "void" => "()".into(),
        other => rust_type(other),
    };
    format!("unsafe extern \"C\" fn({}) -> {result}", parameters.join(", "))
}

fn field(c: &str) -> String {
    if let Some((result, rest)) = c.split_once("(*") {
        let (name, parameters) = rest.split_once(")(").unwrap();
        return format!("pub {name}: Option<{}>,", function_type(result, parameters));
    }
    let (kind, name) = c.split_at(c.rfind([' ', '*']).unwrap() + 1);
    format!("pub r#{}: {},", name.trim_end_matches(';'), rust_type(kind))
}

fn declare(Declaration { name, kind, texts, size }: Declaration) -> String {
    let text = texts[0];
    match kind {
        "constant" => format!("pub const {name}: i32 = {};", text.rsplit(' ').next().unwrap()),
        "function" => {
            let (result, parameters) = text.split_once(&format!("{name}(")).unwrap();
            format!("pub type {name} = {};", function_type(result, parameters))
        }
        "struct" => {
            let fields: String = texts.into_iter().map(field).collect();
            format!(
                "#[repr(C)] pub struct {name} {{ {fields} }}
                 const _: () = assert!(size_of::<{name}>() == {size});
                 impl Default for {name} {{
                     fn default() -> Self {{
                         Self {{ struct_size: {size}, ..unsafe {{ std::mem::zeroed() }} }}
                     }}
                 }}"
            )
        }
        _ => {
            let meaning = &text["typedef ".len()..text.rfind(' ').unwrap()];
            format!("pub type {name} = {};", rust_type(meaning))
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = env::var_os("SPECULATIVE_SNAPSHOT").map_or_else(newest_snapshot, PathBuf::from);
    println!("cargo::rerun-if-env-changed=SPECULATIVE_SNAPSHOT");
    println!("cargo::rerun-if-changed={}", path.display());
    let snapshot = fs::read_to_string(path)?;
    let (version, declarations) = read(&snapshot);
    let version = version.replace('.', ", ");
    let mut code = format!("pub const VERSION: (u32, u32) = ({version});\n");
    for declaration in declarations {
        writeln!(code, "{}", declare(declaration))?;
    }
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("abi.rs"), code)?)
}
