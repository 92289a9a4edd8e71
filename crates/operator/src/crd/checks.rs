//! What the API server refuses at `kubectl apply`. Core's validator is the judge, so nothing here may be stricter.

use serde_json::{Value, json};
use weir_core::{MAX_AMOUNT, MAX_ITEMS, MAX_NAME_BYTES, MAX_SET_LIMIT, MAX_TEXT_BYTES, MAX_VALUES};

/// Everything that could be a date with a time and an offset.
const TIME: &str = "^[+-]?[0-9]{4,6}-?[0-9]{2}-?[0-9]{2}[Tt ][0-9:.,]+[Zz+-]";
/// Only times that CEL and Rust read alike.
const PLAIN_TIME: &str = "^2[0-9-]{9}T[0-9]{2}:[0-9]{2}:[0-5][0-9](Z|[+-][01][0-9]:[0-5][0-9])$";

pub fn rule(schema: Value) -> Value {
    let mut spec = Fields(schema);
    spec.shared();
    spec.set("description", json!({"maxLength": MAX_TEXT_BYTES}));
    spec.set("match", json!({"maxProperties": MAX_ITEMS}));
    spec.set("key", json!({"minItems": 1, "maxItems": MAX_ITEMS, "x-kubernetes-list-type": "set"}));
    spec.set("key/items", attribute());
    spec.set("costFrom", attribute());
    spec.set("resetDayFrom", attribute());
    spec.set("timezone", json!({"maxLength": MAX_NAME_BYTES}));
    spec.set("costs", json!({"maxProperties": MAX_ITEMS}));
    spec.set("costs/additionalProperties", json!({"minimum": 0, "maximum": MAX_AMOUNT}));
    spec.set("regions/properties/home", name());
    spec.set("regions/properties/shares", json!({"maxProperties": MAX_ITEMS}));
    spec.set("regions/properties/shares/additionalProperties", json!({"minimum": 1, "maximum": 100}));
    spec.set("enforcePercent", json!({"minimum": 0, "maximum": 100}));
    for field in ["window", "maxDelay"] {
        let has_unit = "self.matches('[0-9]') && self.matches('[A-Za-z:]')";
        let message = "is not a duration; give a number and a unit (ms, s, m, h, d), like \"30s\"";
        spec.set(field, text_check(has_unit, message));
    }

    spec.set("matchExpressions", json!({"maxItems": MAX_ITEMS, "x-kubernetes-list-type": "atomic"}));
    let mut expression = Fields(spec.at("matchExpressions/items").take());
    expression.set("key", attribute());
    expression.set("values", json!({"maxItems": MAX_VALUES, "x-kubernetes-list-type": "atomic"}));
    expression.check(
        "values",
        "(self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)",
        "Exists and DoesNotExist take no values, and every other operator needs at least one",
    );
    *spec.at("matchExpressions/items") = expression.0;

    spec.set("adaptive/properties/query", json!({"minLength": 1, "maxLength": MAX_TEXT_BYTES}));
    spec.set("adaptive/properties/target", json!({"minimum": 0, "exclusiveMinimum": true}));
    spec.set("adaptive/properties/minPercent", json!({"minimum": 1, "maximum": 100}));
    spec.check(
        "adaptive",
        "!has(self.adaptive) || !has(self.calendar)",
        "does not apply to a calendar quota; put it on a rule with a short window",
    );

    let has_costs = "(has(self.costs) && size(self.costs) > 0)";
    spec.check("key", "size(self.key) < 2 || !('global' in self.key)", "use [global] alone, or remove it");
    spec.check("window", "has(self.window) || has(self.calendar)", "is missing; give a duration, like \"1m\"");
    spec.check("window", "!has(self.window) || !has(self.calendar)", "conflicts with calendar; keep one of them");
    for (field, algorithm) in [("burst", "TokenBucket"), ("maxDelay", "LeakyBucket"), ("calendar", "FixedWindow")] {
        let rule = format!("!has(self.{field}) || self.algorithm == '{algorithm}'");
        spec.check(field, &rule, &format!("applies only to {algorithm}; remove it, or use that algorithm"));
    }
    spec.check(
        "limit",
        &format!("self.algorithm != 'SlidingWindowLog' || self.limit <= {MAX_SET_LIMIT}"),
        &format!("is too large for SlidingWindowLog; use at most {MAX_SET_LIMIT}, or SlidingWindowCounter"),
    );
    spec.check(
        "timezone",
        "!has(self.timezone) || has(self.calendar)",
        "applies only to a calendar; set calendar, or remove it",
    );
    spec.check(
        "resetDayFrom",
        "!has(self.resetDayFrom) || (has(self.calendar) && self.calendar == 'Month')",
        "applies only to months; set calendar: Month, or remove it",
    );
    spec.check(
        "regions.shares",
        "!has(self.regions) || (self.regions.strategy == 'Share') == (has(self.regions.shares) && size(self.regions.shares) > 0)",
        "strategy: Share needs shares, like {eu: 60, us: 40}, and no other strategy takes them",
    );
    spec.check(
        "regions.home",
        "!has(self.regions) || (self.regions.strategy == 'Home') == has(self.regions.home)",
        "strategy: Home needs the name of a region, and no other strategy takes one",
    );
    spec.check(
        "regions.strategy",
        "!has(self.regions) || self.regions.strategy != 'Synced' \
         || self.algorithm in ['TokenBucket', 'FixedWindow', 'SlidingWindowCounter']",
        "Synced applies only to TokenBucket, FixedWindow and SlidingWindowCounter; use Share or Home",
    );
    spec.check("costs", &format!("!({has_costs} && has(self.costFrom))"), "conflicts with costFrom; keep one of them");
    spec.check(
        "algorithm",
        &format!("self.algorithm != 'Concurrency' || !({has_costs} || has(self.costFrom))"),
        "Concurrency has no costs; remove costs and costFrom",
    );
    spec.check(
        "accuracy",
        "!has(self.accuracy) || self.accuracy == 'Exact' \
         || self.algorithm in ['TokenBucket', 'FixedWindow', 'SlidingWindowCounter']",
        "applies only to TokenBucket, FixedWindow and SlidingWindowCounter; remove it",
    );
    spec.0
}

pub fn customer_override(schema: Value) -> Value {
    let mut spec = Fields(schema);
    spec.shared();
    spec.set("customer", json!({"minLength": 1}));
    spec.set("attribute", attribute());
    spec.set("rules", json!({"maxItems": MAX_ITEMS, "x-kubernetes-list-type": "atomic"}));
    spec.set("rules/items", name());
    spec.set("reason", text_check("self.trim() != ''", "is empty; say why, for whoever finds this override later"));
    spec.check(
        "multiplier",
        "!has(self.multiplier) || self.multiplier > 0.0",
        "is not above 0; use 2 to double the limit, 0.5 to halve it, or action: Block",
    );
    spec.check(
        "multiplier",
        "[has(self.multiplier), has(self.limit), has(self.action)].exists_one(given, given)",
        "set exactly one of multiplier, limit and action",
    );
    spec.check(
        "rules",
        "!has(self.limit) || (has(self.rules) && size(self.rules) > 0)",
        "is missing; name the rules whose limit this replaces",
    );
    spec.check("burst", "!has(self.burst) || has(self.limit)", "applies only with limit; set limit, or remove it");
    spec.check(
        "expiresAt",
        "has(self.expiresAt) != (has(self.permanent) && self.permanent)",
        "give either a time like \"2030-06-02T00:00:00Z\" or permanent: true",
    );
    spec.0
}

/// The schema of an object.
struct Fields(Value);

impl Fields {
    /// For the fields that both kinds have.
    fn shared(&mut self) {
        self.set("domain", name());
        self.set("limit", json!({"minimum": 0, "maximum": MAX_AMOUNT}));
        self.set("burst", json!({"minimum": 1, "maximum": MAX_AMOUNT}));
        for field in ["startsAt", "expiresAt"] {
            // Kubernetes's own date-time format refuses times that Rust reads, such as one without seconds.
            self.at(field).as_object_mut().and_then(|schema| schema.remove("format"));
            let message = "is not a time with an offset; write it like \"2030-06-02T00:00:00Z\"";
            self.set(field, text_check(&format!("self.matches('{TIME}')"), message));
        }
        let is_plain = |field| format!("has(self.{field}) && self.{field}.matches('{PLAIN_TIME}')");
        let (start, end) = (is_plain("startsAt"), is_plain("expiresAt"));
        let rule = format!("!({start} && {end}) || timestamp(self.startsAt) < timestamp(self.expiresAt)");
        self.check("expiresAt", &rule, "is not after startsAt; move one of them");
    }

    fn at(&mut self, path: &str) -> &mut Value {
        self.0.pointer_mut(&format!("/properties/{path}")).unwrap_or_else(|| panic!("the spec has no {path}"))
    }

    fn set(&mut self, path: &str, keywords: Value) {
        for (keyword, value) in keywords.as_object().into_iter().flatten() {
            self.at(path)[keyword] = value.clone();
        }
    }

    fn check(&mut self, field: &str, rule: &str, message: &str) {
        let check = json!({"rule": rule, "message": message, "fieldPath": format!(".{field}")});
        match &mut self.0["x-kubernetes-validations"] {
            Value::Array(checks) => checks.push(check),
            absent => *absent = json!([check]),
        }
    }
}

fn name() -> Value {
    json!({"maxLength": MAX_NAME_BYTES, "pattern": "^[A-Za-z0-9._-]+$"})
}

fn attribute() -> Value {
    json!({"minLength": 1, "maxLength": MAX_NAME_BYTES})
}

fn text_check(rule: &str, message: &str) -> Value {
    json!({"maxLength": MAX_TEXT_BYTES, "x-kubernetes-validations": [{"rule": rule, "message": message}]})
}
