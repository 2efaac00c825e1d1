//! Which patterns release 0.1.0 can't read.

use super::function::Function;
use super::tree::{Alert, ExprKind, Fold, Item, Pattern, Window};

impl Pattern {
    /// Whether it uses a piece of the language that came after release 0.1.0.
    pub fn has_additions(&self) -> bool {
        let Alert { key, headers, labels } = &self.alert;
        let excepts = |item: &Item| matches!(item, Item::Spread(_, except) if !except.is_empty());
        key.is_some()
            || !headers.is_empty()
            || !labels.is_empty()
            || self.warm_up.is_some()
            || matches!(self.window, Some(Window::Local { .. } | Window::Session { .. }))
            || self.variables.iter().any(|variable| variable.wait.is_some())
            || self.branches.iter().flat_map(|it| &it.members).any(|member| member.skipped)
            || self.select.iter().flatten().any(excepts)
            || self.mentions(is_addition)
    }
}

fn is_addition(kind: &ExprKind) -> bool {
    match kind {
        ExprKind::Quantified(_) | ExprKind::List(_) | ExprKind::Object(..) => true,
        ExprKind::Call(function, _) => !is_original(*function),
        ExprKind::Aggregate(aggregate) => is_new_fold(aggregate.function),
        ExprKind::Rolling(over) => {
            over.step.is_some() || over.last.is_some() || is_new_fold(over.aggregate.function)
        }
        _ => false,
    }
}

fn is_new_fold(fold: Fold) -> bool {
    matches!(fold, Fold::Percentile(_) | Fold::MinBy | Fold::MaxBy | Fold::ListDistinct)
}

fn is_original(function: Function) -> bool {
    use Function::*;
    matches!(function, Abs | Round | Floor | Ceil | Sqrt | Pow | Ln | Least | Greatest | Cast(_))
        || matches!(function, Lower | Upper | Length | Concat | Substring | SplitPart | Contains)
        || matches!(function, StartsWith | EndsWith | Matches | RegexpExtract | Like | Ilike)
        || matches!(function, InCidr | DistanceKm | Seconds | Hour | Weekday)
}
