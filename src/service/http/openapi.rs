//! A route with its description. The router and the OpenAPI document are both made from these, so they cannot differ.

use actix_web::http::{Method, StatusCode};
use actix_web::{FromRequest, Handler, Responder, guard, web};
use serde_json::{Map, Value as Json, json};
use utoipa::ToSchema;

use super::error::ErrorBody;

/// A handler's return type, which can add its status and schema to a route's description.
pub trait Documented {
    fn document(route: Route) -> Route;
}

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub handler: actix_web::Route,
    operation: Json,
    schemas: Map<String, Json>,
}

impl Route {
    pub fn new<A: FromRequest + 'static, H: Handler<A, Output: Responder + Documented + 'static>>(
        method: Method,
        path: &'static str,
        name: &str,
        handler: H,
    ) -> Self {
        let head = if method == Method::GET { Method::HEAD } else { method.clone() };
        let handler = web::route().guard(guard::Any(guard::Method(method.clone())).or(guard::Method(head))).to(handler);
        H::Output::document(Self::with_handler(method, path, name, handler))
    }

    /// The part of [`Self::new`] that need not be compiled once for each handler.
    fn with_handler(method: Method, path: &'static str, name: &str, handler: actix_web::Route) -> Self {
        let operation = json!({ "operationId": name, "parameters": [], "responses": {} });
        let mut route = Self { method, path, handler, operation, schemas: Map::new() };
        for (part, about) in [
            ("ref", "An actor's id or name."),
            ("name", "The name of the message or event."),
            ("backend", "A backend's name."),
            ("session", "What opening the session gave."),
        ] {
            if path.contains(&format!("{{{part}}}")) {
                route = route.parameter("path", part, about, json!({ "type": "string", "minLength": 1 }));
            }
        }
        if path.contains("{index}") {
            route = route.parameter("path", "index", "From 0.", json!({ "type": "integer", "minimum": 0 }));
        }
        if path.starts_with("/v1/") {
            route.operation["security"] = json!([{ "token": [] }, {}]);
            route = route.fails(&[401, 403, 503]);
        }
        route
    }

    pub fn about(mut self, summary: &str) -> Self {
        self.operation["summary"] = summary.into();
        self
    }

    fn parameter(mut self, place: &str, name: &str, about: &str, schema: Json) -> Self {
        let parameter =
            json!({ "in": place, "name": name, "description": about, "required": place == "path", "schema": schema });
        self.operation["parameters"].as_array_mut().into_iter().for_each(|list| list.push(parameter.clone()));
        self
    }

    pub fn query(self, name: &str, about: &str, schema: Json) -> Self {
        self.parameter("query", name, about, schema).fails(&[400])
    }

    /// Documents that the route takes an `Idempotency-Key`.
    pub fn keyed(self) -> Self {
        let schema = json!({ "type": "string", "minLength": 1, "maxLength": 255 });
        self.parameter("header", "Idempotency-Key", "A repeat with the same key takes effect once.", schema)
            .fails(&[400, 409])
    }

    /// Documents that the route sends input to the world and waits for the result, so it takes a key and a timeout.
    pub fn input(self) -> Self {
        let schema = json!({ "type": "number", "exclusiveMinimum": 0 });
        self.keyed().query("timeout", "Real seconds, taken as 0.2 at least and 60 at most.", schema).fails(&[504])
    }

    fn content<T: ToSchema>(&mut self) -> Json {
        let mut schemas = vec![(T::name().into(), T::schema())];
        T::schemas(&mut schemas);
        self.schemas.extend(schemas.into_iter().map(|(name, schema)| (name, json!(schema))));
        json!({ "schema": { "$ref": format!("#/components/schemas/{}", T::name()) } })
    }

    pub fn takes<T: ToSchema>(mut self, is_required: bool) -> Self {
        let content = self.content::<T>();
        self.operation["requestBody"] = json!({ "required": is_required, "content": { "application/json": content } });
        self.fails(&[400, 408, 413])
    }

    /// Like [`Self::takes`], for an object in which an unknown field is refused.
    pub fn takes_only<T: ToSchema>(self, is_required: bool) -> Self {
        let mut route = self.takes::<T>(is_required);
        route.schemas[&*T::name()]["additionalProperties"] = false.into();
        route
    }

    fn response(&mut self, status: u16) -> &mut Json {
        let response = &mut self.operation["responses"][status.to_string()];
        response["description"] = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason()).into();
        response
    }

    pub fn gives<T: ToSchema>(mut self, status: u16) -> Self {
        self.response(status)["content"]["application/json"] = self.content::<T>();
        self
    }

    /// Documents the frames that a WebSocket sends, for which OpenAPI has no place of its own.
    pub fn sends<T: ToSchema>(mut self) -> Self {
        self.operation["x-frames"] = self.content::<T>();
        self
    }

    pub fn gives_text(mut self, media_type: &str) -> Self {
        self.response(200)["content"][media_type] = json!({ "schema": { "type": "string" } });
        self
    }

    pub fn gives_bytes(mut self, media_type: &str) -> Self {
        self.response(200)["content"][media_type] = json!({});
        self
    }

    pub fn gives_nothing(mut self, status: u16) -> Self {
        self.response(status);
        self
    }

    pub fn fails(self, statuses: &[u16]) -> Self {
        statuses.iter().fold(self, |route, status| route.gives::<ErrorBody>(*status))
    }
}

pub fn document(routes: Vec<Route>) -> Json {
    let (mut paths, mut schemas) = (json!({}), Map::new());
    for route in routes {
        paths[route.path][route.method.as_str().to_lowercase()] = route.operation;
        schemas.extend(route.schemas);
    }
    let about = "The admin token. A service that has none admits only a direct connection from the user who runs it.";
    let token = json!({ "type": "http", "scheme": "bearer", "description": about });
    json!({
        "openapi": "3.1.0",
        "info": { "title": "greenroom", "version": env!("CARGO_PKG_VERSION"), "description": env!("CARGO_PKG_DESCRIPTION") },
        "paths": paths,
        "components": { "schemas": schemas, "securitySchemes": { "token": token } },
    })
}
