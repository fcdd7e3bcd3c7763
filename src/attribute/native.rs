//! Reads the names of native functions.

use super::rules::OVERLOADS;

/// `aten::div` for `at::_ops::div_Tensor::call(…)`.
pub fn operator_name(function: &str) -> Option<String> {
    let (mut name, method) = function.strip_prefix("at::_ops::")?.split_once("::")?;
    if !method.starts_with("call") {
        return None;
    }
    // An overload's name either starts with a capital, or is one of a known few.
    let starts_overload = |pair: &[u8]| pair[0] == b'_' && pair[1].is_ascii_uppercase();
    if let Some(at) = name.as_bytes().windows(2).position(starts_overload) {
        name = &name[..at];
    }
    while let Some(shorter) = OVERLOADS
        .iter()
        .find_map(|overload| name.strip_suffix(overload))
    {
        name = shorter;
    }
    Some(format!("aten::{name}"))
}

/// `DivBackward0` for `torch::autograd::generated::DivBackward0::apply(…)`.
pub fn node_name(function: &str) -> Option<&str> {
    let qualified = function
        .strip_prefix("torch::autograd::")?
        .split('(')
        .next()?;
    let name = match qualified
        .strip_suffix("::apply")
        .or(qualified.strip_suffix("_apply_functional"))
    {
        Some(name) => name,
        // It adds up the gradients that meet at a node, and so lies under none.
        None if qualified.starts_with("InputBuffer::") => "InputBuffer",
        None => return None,
    };
    let name = name
        .trim_start_matches("generated::")
        .trim_start_matches("CppNode<")
        .trim_end_matches('>');
    // A Python node's frames say more than its wrapper's name.
    if name == "PyNode" { None } else { Some(name) }
}

/// `a::f` for `a::f(int)`. The brackets of `(anonymous namespace)` and `operator()` are part of the name.
pub fn without_arguments(function: &str) -> &str {
    for (at, _) in function.match_indices('(') {
        let (name, rest) = function.split_at(at);
        if !name.is_empty() && !rest.starts_with("(anonymous") && !name.ends_with("operator") {
            return name;
        }
    }
    function
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_lose_their_overload_names() {
        let names = [
            "div_Tensor",
            "to_dtype_layout",
            "index_put_",
            "__and___Tensor",
            "sum_dim_IntList",
            "softmax_int",
        ];
        let names = names.map(|name| {
            operator_name(&format!("at::_ops::{name}::call(at::Tensor const&)")).unwrap()
        });
        assert_eq!(
            names,
            [
                "aten::div",
                "aten::to",
                "aten::index_put_",
                "aten::__and__",
                "aten::sum",
                "aten::softmax"
            ]
        );
        assert_eq!(operator_name("at::_ops::div_Tensor::redispatch()"), None);
    }
}
