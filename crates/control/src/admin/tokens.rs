//! Making, listing and revoking API tokens.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use jiff::Timestamp;
use weir_api::admin::{CreatedToken, NewToken, Role, Token, TokenPage, TokenQuery};
use weir_store::admin::{TokenDraft, TokenRow};

use super::Admin;
use super::auth::{self, Who};
use super::error::{Error, Result};
use super::input::{self, Body, Paging, Query};

pub async fn list(State(admin): State<Admin>, Query(query): Query<TokenQuery>) -> Result<Json<TokenPage>> {
    let paging = Paging::new(query.cursor.as_deref(), query.limit)?;
    let mut rows = admin.store.tokens(paging.after, paging.to_fetch()).await?;
    let next_cursor = paging.cut(&mut rows, |row| row.id);
    Ok(Json(TokenPage { items: rows.into_iter().map(present).collect::<Result<_>>()?, next_cursor }))
}

pub async fn create(
    State(admin): State<Admin>,
    Extension(asker): Who,
    Body(new): Body<NewToken>,
) -> Result<(StatusCode, Json<CreatedToken>)> {
    let customer = match (new.role, &new.customer) {
        (Role::Customer, Some(customer)) => Some(admin.customer_name(input::text("customer", customer)?)),
        (Role::Customer, None) => return Err(Error::field("customer", "name the customer whose usage it may read")),
        (_, Some(_)) => return Err(Error::field("customer", "only the role customer is limited to one customer")),
        (_, None) => None,
    };
    if new.expires_at.is_some_and(|end| end <= Timestamp::now()) {
        return Err(Error::field("expiresAt", "it is in the past; give a later time, or none"));
    }
    // The prefix lets a secret scanner know it.
    let secret = format!("weir_{}", auth::new_secret());
    let draft = TokenDraft {
        hash: &auth::hash(&secret),
        name: input::text("name", &new.name)?,
        role: new.role.as_str(),
        customer: customer.as_deref(),
        expires_at: new.expires_at,
    };
    let token = present(admin.store.create_token(&asker.actor(), draft).await?)?;
    Ok((StatusCode::CREATED, Json(CreatedToken { token, secret })))
}

pub async fn revoke(State(admin): State<Admin>, Extension(asker): Who, Path(id): Path<String>) -> Result<StatusCode> {
    admin.store.revoke_token(&asker.actor(), input::id(&id)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn present(row: TokenRow) -> Result<Token> {
    let TokenRow { id, name, role, customer, created_by, created_at, expires_at, last_used_at, revoked_at } = row;
    let role = auth::role(&role)?;
    Ok(Token { id, name, role, customer, created_by, created_at, expires_at, last_used_at, revoked_at })
}
