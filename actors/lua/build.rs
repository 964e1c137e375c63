//! Copies Lua's source out of the `lua-src` crate, applies vm/lua.patch, and compiles it with the C in vm/.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo:rerun-if-changed=vm");
    println!("cargo:rerun-if-env-changed=GREENROOM_VM_CFLAGS");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let patched = out.join("patched");
    fs::create_dir_all(&patched)?;
    for entry in fs::read_dir(stock_source(&out.join("stock"))?)? {
        let entry = entry?;
        fs::write(patched.join(entry.file_name()), fs::read(entry.path())?)?;
    }
    apply(&fs::read_to_string("vm/lua.patch")?.replace("\r\n", "\n"), &patched)?;

    // Optimised in every profile: an unoptimised interpreter makes every test slow.
    cc::Build::new()
        .file("vm/vm.c")
        .include(&patched)
        .opt_level(2)
        .warnings(false)
        .flag("-std=gnu11")
        .flag("-ffp-contract=off")
        // GCC would merge the interpreter's jumps, which then predict badly.
        .flag_if_supported("-fno-crossjumping")
        .flag_if_supported("-fno-gcse")
        // Packing two fields into a vector register takes more instructions than storing each.
        .flag_if_supported("-fno-tree-slp-vectorize")
        .flag_if_supported("-ftls-model=initial-exec")
        .flag_if_supported("-fno-semantic-interposition")
        .flag_if_supported("-Werror=implicit-function-declaration")
        // deploy/pgo/build sets these. CFLAGS would reach the C of other crates too.
        .flags(env::var("GREENROOM_VM_CFLAGS").unwrap_or_default().split_whitespace())
        .try_compile("greenroom_vm")?;
    Ok(())
}

/// `lua-src` has no call that says where its source is, so it compiles once and the compiler's dependency file tells.
fn stock_source(scratch: &Path) -> Result<PathBuf> {
    let objects = scratch.join("lib");
    if !objects.join("liblua5.4.a").exists() {
        let flags = env::var("CFLAGS").unwrap_or_default();
        // SAFETY: the build script has one thread here.
        unsafe { env::set_var("CFLAGS", format!("{flags} -MMD")) };
        let built = lua_src::Build::new().out_dir(scratch).opt_level("0").debug(false).try_build(lua_src::Lua54);
        // SAFETY: as above. The compilers that ran were processes, and have ended.
        unsafe { env::set_var("CFLAGS", flags) };
        built?;
    }
    let dependencies = fs::read_dir(&objects)?
        .filter_map(|entry| Some(entry.ok()?.path()))
        .find(|path| path.to_string_lossy().ends_with("lapi.d"))
        .ok_or("the C compiler wrote no dependency file for lapi.c")?;
    let rule = fs::read_to_string(dependencies)?.replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
    let source = rule.split_whitespace().find_map(|word| word.strip_suffix("lapi.c"));
    Ok(source.ok_or("the dependency file does not name lapi.c")?.replace('\0', " ").into())
}

fn apply(patch: &str, folder: &Path) -> Result<()> {
    for part in patch.split("--- a/").skip(1) {
        let name = part.lines().next().ok_or("the patch names no file")?;
        let text = format!("--- a/{part}");
        let changed = diffy::apply(&fs::read_to_string(folder.join(name))?, &diffy::Patch::from_str(&text)?);
        fs::write(folder.join(name), changed.map_err(|error| format!("{name}: {error}"))?)?;
    }
    Ok(())
}
