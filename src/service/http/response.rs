//! What handlers return. A route's documented response is taken from its handler's return type.

use actix_web::body::BoxBody;
use actix_web::http::{StatusCode, header};
use actix_web::{HttpRequest, HttpResponse, Responder, web};
use serde::Serialize;
use utoipa::ToSchema;

use super::ApiError;
use super::openapi::{Documented, Route};

/// A JSON body with a status other than 200.
pub struct JsonWithStatus<T, const STATUS: u16> {
    body: T,
    location: Option<String>,
}

pub type Created<T> = JsonWithStatus<T, 201>;
pub type Queued<T> = JsonWithStatus<T, 202>;

impl<T, const STATUS: u16> JsonWithStatus<T, STATUS> {
    pub fn new(body: T) -> Self {
        Self { body, location: None }
    }

    /// Adds a `Location` header.
    pub fn at(self, location: String) -> Self {
        Self { location: Some(location), ..self }
    }
}

impl<T: Serialize, const STATUS: u16> Responder for JsonWithStatus<T, STATUS> {
    type Body = BoxBody;

    fn respond_to(self, _: &HttpRequest) -> HttpResponse {
        let mut response = HttpResponse::build(StatusCode::from_u16(STATUS).expect("a status has three digits"));
        if let Some(location) = self.location {
            response.insert_header((header::LOCATION, location));
        }
        response.json(self.body)
    }
}

impl<T: ToSchema, const STATUS: u16> Documented for JsonWithStatus<T, STATUS> {
    fn document(route: Route) -> Route {
        route.gives::<T>(STATUS)
    }
}

impl<T: ToSchema> Documented for web::Json<T> {
    fn document(route: Route) -> Route {
        route.gives::<T>(200)
    }
}

impl<T: Documented> Documented for Result<T, ApiError> {
    fn document(route: Route) -> Route {
        T::document(route)
    }
}

/// A handler that builds its own response has it described in the table of routes.
impl Documented for HttpResponse {
    fn document(route: Route) -> Route {
        route
    }
}
