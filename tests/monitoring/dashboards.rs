//! The queries of deploy/grafana/dashboards, as Grafana would send them.

use std::collections::BTreeSet;

use greenroom_test_support::files_in;
use serde_json::Value as Json;

use crate::prometheus::{Prometheus, deploy};

pub struct Query {
    pub name: String,
    pub text: String,
    pub is_instant: bool,
}

impl Query {
    /// The quantile of an idle histogram is NaN, which draws nothing and so does not count.
    pub fn has_data(&self, prometheus: &Prometheus) -> bool {
        let is_number = |sample: &Json| sample[1].as_str().unwrap().parse::<f64>().unwrap().is_finite();
        if self.is_instant {
            return prometheus.instant(&self.text).iter().any(|series| is_number(&series["value"]));
        }
        prometheus.range(&self.text).iter().flat_map(|series| series["values"].as_array().unwrap()).any(is_number)
    }
}

pub struct Dashboards {
    boards: Vec<Json>,
    choices: Vec<(&'static str, &'static str)>,
}

impl Dashboards {
    /// `choices` has a value for each variable.
    pub fn read(choices: &[(&'static str, &'static str)]) -> Self {
        let files = files_in(&deploy("grafana/dashboards"));
        let boards = files.values().map(|bytes| serde_json::from_slice(bytes).unwrap()).collect();
        Self { boards, choices: [choices, &[("__rate_interval", "15s")]].concat() }
    }

    pub fn queries(&self) -> Vec<Query> {
        let mut queries = Vec::new();
        for board in &self.boards {
            let panels = list(&board["panels"]).flat_map(|panel| list(&panel["panels"]).chain([panel]));
            let before = queries.len();
            queries.extend(panels.flat_map(|panel| {
                list(&panel["targets"]).map(move |target| Query {
                    name: format!("{}, panel {}", board["title"], panel["title"]),
                    text: self.fill(&target["expr"]),
                    is_instant: target["instant"] == true,
                })
            }));
            let written = board.to_string().matches("\"expr\":").count();
            assert!(written > 0 && written == queries.len() - before, "a query of {} was missed", board["title"]);
        }
        queries
    }

    /// What the menu of each variable offers, by the variable's name.
    pub fn menus(&self, prometheus: &Prometheus) -> Vec<(&str, BTreeSet<String>)> {
        let variables = self.boards.iter().flat_map(|board| list(&board["templating"]["list"]));
        let menus = variables.filter(|variable| variable["type"] == "query").map(|variable| {
            let query = self.fill(&variable["query"]);
            let arguments = query.strip_prefix("label_values(").and_then(|rest| rest.strip_suffix(')'));
            let (selector, label) = arguments.and_then(|arguments| arguments.rsplit_once(", ")).expect(&query);
            let values = prometheus.api(&format!("label/{label}/values"), &[("match[]", selector)]);
            (variable["name"].as_str().unwrap(), serde_json::from_value(values).unwrap())
        });
        menus.collect()
    }

    fn fill(&self, query: &Json) -> String {
        let query = query.as_str().unwrap().to_owned();
        self.choices.iter().fold(query, |query, (name, value)| query.replace(&format!("${name}"), value))
    }
}

fn list(value: &Json) -> impl Iterator<Item = &Json> {
    value.as_array().into_iter().flatten()
}
