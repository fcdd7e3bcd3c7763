//! How to add a setting of the allocator without losing those that the user has.

pub const EXPANDABLE_SEGMENTS: &str = "expandable_segments:True";

/// `setting` is such as `expandable_segments:True`. `options` are the user's, and empty if the file shows none.
pub fn add(setting: &str, options: &str) -> String {
    // A user who has asked for expandable segments and still needs a setting was refused them.
    let dropped = [name_of(setting), name_of(EXPANDABLE_SEGMENTS)];
    let kept: Vec<&str> = options
        .split(',')
        .map(str::trim)
        .filter(|option| !option.is_empty() && !dropped.contains(&name_of(option)))
        .collect();
    if kept.is_empty() {
        return format!(
            "Add {setting} to PYTORCH_CUDA_ALLOC_CONF. If you set PYTORCH_ALLOC_CONF, add it there: \
             PyTorch reads only one."
        );
    }
    let value = format!("{},{setting}", kept.join(","));
    // A list of divisions has characters that a shell would act on.
    let quote = if value.contains(['[', '>', ' ']) {
        "'"
    } else {
        ""
    };
    format!("Add {setting} to your settings: PYTORCH_CUDA_ALLOC_CONF={quote}{value}{quote}")
}

fn name_of(option: &str) -> &str {
    option
        .split_once(':')
        .map_or(option, |(name, _)| name.trim())
}
