//! What a flamegraph says beside its boxes.

use super::{Caption, diff, leaks, report};
use crate::analysis::{Amount, Diff, Finding, Leaks, NodeId, Report, Tree};
use crate::model::Text;
use crate::model::units::{share, size};
use crate::render::columns::Columns;

pub const NO_CHANGE: &str = "No call path changed.";

/// A tree, and the words that go with it.
pub struct Picture<'a> {
    pub tree: &'a Tree,
    pub columns: Columns,
    pub caption: Caption,
    /// Largest first.
    pub sites: Vec<Site>,
    pub advice: Option<Advice<'a>>,
}

pub struct Site {
    /// As the tree names it.
    pub name: Text,
    pub amount: Amount,
}

/// The first thing to change.
pub struct Advice<'a> {
    pub sentence: String,
    /// The line that it is about.
    pub site: Option<&'a Text>,
}

impl<'a> Picture<'a> {
    /// `tree` is the report's, or an empty one.
    pub fn of_report(report: &'a Report, tree: &'a Tree) -> Self {
        let sites = report
            .breakdown
            .iter()
            .flat_map(|shown| shown.shown_sites());
        Self {
            tree,
            columns: Columns::Size,
            caption: report::caption(report),
            sites: sites
                .map(|site| Site {
                    name: site.name,
                    amount: Amount::new(site.bytes, site.blocks),
                })
                .collect(),
            advice: report.findings.first().map(advice),
        }
    }

    pub fn of_diff(diff: &'a Diff) -> Self {
        let changed = diff.sites.iter().filter(|(_, amount)| amount.delta() != 0);
        Self {
            tree: &diff.tree,
            columns: Columns::Change,
            caption: diff::caption(diff),
            sites: changed
                .map(|(name, amount)| Site {
                    name: name.clone(),
                    amount: *amount,
                })
                .collect(),
            advice: None,
        }
    }

    pub fn of_leaks(leaks: &'a Leaks) -> Self {
        let sites = leaks.leaks.iter().map(|leak| Site {
            name: leak.site.clone(),
            amount: Amount::new(leak.bytes_per_step, 0),
        });
        Self {
            tree: &leaks.tree,
            columns: Columns::Growth,
            caption: leaks::caption(leaks),
            sites: sites.collect(),
            advice: leaks.culprit.as_ref().map(|culprit| Advice {
                sentence: plain(&format!("{}.", leaks::cure(culprit.keeper, &culprit.site))),
                site: Some(&culprit.site),
            }),
        }
    }

    pub fn sites_heading(&self) -> &'static str {
        match self.columns {
            Columns::Size => "Largest sites, each summed over its callers",
            Columns::Change => "Largest changes by site, each summed over its callers",
            Columns::Growth => "Fastest leaks, per step",
        }
    }

    pub fn meaning_of_width(&self) -> &'static str {
        match self.columns {
            Columns::Size => "Width is size.",
            Columns::Change => "Width is change. What stayed the same is left out.",
            Columns::Growth => "Width is growth per step.",
        }
    }
}

fn advice(finding: &Finding) -> Advice<'_> {
    let mut sentence = plain(&finding.to_string());
    if let Some(gain) = finding.gain {
        let about = if gain.is_exact { "" } else { "about " };
        let (metric, saves) = (finding.metric, size(gain.saves));
        sentence += &format!(" That lowers the {metric} peak by {about}{saves}.");
    }
    Advice {
        sentence,
        site: finding.site.as_ref(),
    }
}

/// A picture has no markup for code.
fn plain(sentence: &str) -> String {
    sentence.replace('`', "")
}

/// For the node that is drawn narrower than it is.
pub fn squeezed(tree: &Tree, id: NodeId) -> String {
    let node = tree.node(id);
    format!(
        "Not to scale: {} is {} of the whole, and is drawn narrower so that the rest can be read.",
        node.name,
        share(node.total.bytes, tree.total().bytes)
    )
}
