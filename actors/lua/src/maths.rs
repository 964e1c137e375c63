//! Lua's transcendental functions, from one implementation on every machine. vm/maths.h puts them in place.

macro_rules! export {
    ($($export:ident = $function:ident($($argument:ident),+);)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $export($($argument: f64),+) -> f64 {
            libm::$function($($argument),+)
        }
    )*};
}

export! {
    gr_acos = acos(x);
    gr_asin = asin(x);
    gr_atan2 = atan2(y, x);
    gr_cos = cos(x);
    gr_cosh = cosh(x);
    gr_exp = exp(x);
    gr_log = log(x);
    gr_log10 = log10(x);
    gr_log2 = log2(x);
    gr_sin = sin(x);
    gr_sinh = sinh(x);
    gr_tan = tan(x);
    gr_tanh = tanh(x);
}

/// Scripts expect `10 ^ -5` to equal `1e-5`, which `libm::pow` misses by one bit. Up to 1e22 a power of ten is exact,
/// so dividing by it rounds correctly.
#[unsafe(no_mangle)]
extern "C" fn gr_pow(base: f64, exponent: f64) -> f64 {
    if base == 10.0 && (-22.0..0.0).contains(&exponent) && exponent.fract() == 0.0 {
        1.0 / libm::pow(base, -exponent)
    } else {
        libm::pow(base, exponent)
    }
}
