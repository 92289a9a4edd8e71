use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_service_client::RateLimitServiceClient;
use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_service_server::{
    RateLimitService, RateLimitServiceServer,
};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Code, Request, Response};
use weir_tests::RlsClient;
use weir_tests::rls::{RateLimitRequest, RateLimitResponse};

use super::{Limiters, from_headers};

/// Any gRPC service would do, and this one's code is already generated.
struct AnyService;

#[tonic::async_trait]
impl RateLimitService for AnyService {
    async fn should_rate_limit(&self, _: Request<RateLimitRequest>) -> tonic::Result<Response<RateLimitResponse>> {
        Ok(Response::new(RateLimitResponse { raw_body: b"served".to_vec(), ..Default::default() }))
    }
}

#[tokio::test]
async fn a_tonic_service_denies_with_resource_exhausted_and_a_pushback() {
    let limiters = Limiters::start().await;
    for limiter in &limiters.all {
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let port = incoming.local_addr().unwrap().port();
        let server =
            Server::builder().layer(limiter.layer(from_headers)).add_service(RateLimitServiceServer::new(AnyService));
        tokio::spawn(server.serve_with_incoming(incoming));
        let mut client = RateLimitServiceClient::new(RlsClient::connect(port).await.channel);
        let mut call = async || {
            let mut request = Request::new(RateLimitRequest::default());
            request.metadata_mut().insert("user", "ann".parse().unwrap());
            client.should_rate_limit(request).await
        };

        let served = call().await.unwrap();
        assert_eq!(served.metadata().get("ratelimit-remaining").unwrap(), "0");
        assert_eq!(served.into_inner().raw_body, b"served");
        let denied = call().await.unwrap_err();
        let header = |name| denied.metadata().get(name).unwrap().to_str().unwrap().parse::<u64>().unwrap();
        assert_eq!((denied.code(), denied.message()), (Code::ResourceExhausted, "rate limit exceeded"));
        assert_eq!(header("grpc-retry-pushback-ms"), header("retry-after") * 1000);
    }
}
