//! The OpenAPI document, made from the table of routes.

use serde_json::{Map, Value, json};
use utoipa::openapi::RefOr;
use utoipa::openapi::path::Parameter;
use utoipa::openapi::schema::Schema;
use utoipa::{IntoParams, ToSchema};

use super::routes::{ALL, PREFIX, Route};
use super::{ApiProblem, OverrideFilter, Period, Range};

type Schemas = Vec<(String, RefOr<Schema>)>;
/// Adds a type's schemas to the document, and returns a reference to it.
pub(super) type Shape = fn(&mut Schemas) -> Value;
pub(super) type Parameters = fn() -> Vec<Parameter>;

pub(super) fn shape<T: ToSchema>(schemas: &mut Schemas) -> Value {
    schemas.push((T::name().into(), T::schema()));
    T::schemas(schemas);
    json!({"$ref": format!("#/components/schemas/{}", T::name())})
}

pub(super) fn parameters<T: IntoParams>() -> Vec<Parameter> {
    T::into_params(|| None)
}

/// The admin API's OpenAPI document.
pub fn openapi() -> Value {
    let mut schemas = Schemas::new();
    // Only queries use these, and a generated client wants them by name.
    for named in [shape::<Range>, shape::<Period>, shape::<OverrideFilter>] {
        named(&mut schemas);
    }
    let mut paths = json!({});
    for route in ALL {
        paths[format!("{PREFIX}{}", route.path)][route.method.as_str().to_lowercase()] = operation(route, &mut schemas);
    }
    let schemas: Map<_, _> = schemas.into_iter().map(|(name, schema)| (name, json!(schema))).collect();
    let mut document = json!({
        "openapi": "3.1.0",
        "info": {"title": "Weir admin API", "version": env!("CARGO_PKG_VERSION")},
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer"},
                "session": {"type": "apiKey", "in": "cookie", "name": "weir_session"},
            },
        },
    });
    document.sort_all_objects();
    document
}

fn operation(route: &Route, schemas: &mut Schemas) -> Value {
    let mut success = json!({"description": "Success"});
    if let Some(reply) = route.reply {
        success["content"] = json!({"application/json": {"schema": reply(schemas)}});
    } else if route.path.ends_with(".csv") {
        success["content"] = json!({"text/csv": {"schema": {"type": "string"}}});
    }
    let failure = json!({
        "description": "401 without a credential, 403 with too weak a one, 404, 409 after someone else's change, \
            422 for bad input, 503 while Postgres or the limiters are out of reach",
        "content": {"application/problem+json": {"schema": shape::<ApiProblem>(schemas)}},
    });
    let in_path = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let parameters: Vec<Value> = in_path
        .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}))
        .chain(route.query.iter().flat_map(|query| query()).map(|parameter| json!(parameter)))
        .collect();
    let mut operation = json!({
        "operationId": route.name.to_lowercase(),
        "summary": route.summary.trim(),
        "parameters": parameters,
        "responses": {route.status.to_string(): success, "default": failure},
    });
    if let Some(role) = route.role {
        operation["description"] = json!(format!("Needs the role {} or a stronger one.", role.as_str()));
        operation["security"] = json!([{"token": []}, {"session": []}]);
    }
    if let Some(body) = route.body {
        operation["requestBody"] =
            json!({"required": true, "content": {"application/json": {"schema": body(schemas)}}});
    }
    operation
}
