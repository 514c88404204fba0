use std::num::NonZeroU32;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Serve {
    All,
    /// Only those of browsers. It needs no admin key, and takes no key.
    Public,
}

#[derive(Clone, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Gateway")]
pub struct Settings {
    /// Which routes to serve
    #[arg(long, env = "FIRSTCOME_SERVE", default_value = "all")]
    pub serve: Serve,

    /// The key that may do everything; at least 16 characters
    #[arg(long, env = "FIRSTCOME_ADMIN_KEY", hide_env_values = true)]
    pub admin_key: Option<String>,

    /// Accept users' tokens signed with this secret (HS256, HS384, HS512); at least 32 characters
    #[arg(long, env = "FIRSTCOME_JWT_SECRET", hide_env_values = true)]
    pub jwt_secret: Option<String>,

    /// Accept users' tokens signed by a key of this JWKS; needs an issuer and an audience
    #[arg(long, env = "FIRSTCOME_JWKS_URL")]
    pub jwks_url: Option<String>,

    /// The `iss` that users' tokens must have
    #[arg(long, env = "FIRSTCOME_JWT_ISSUER")]
    pub jwt_issuer: Option<String>,

    /// The `aud`, or else the `client_id`, that users' tokens must have; separate several by commas
    #[arg(long, env = "FIRSTCOME_JWT_AUDIENCE")]
    pub jwt_audience: Option<String>,

    /// Accept the tokens of Supabase's and Firebase's anonymous sign-ins, of which one person can get any number
    #[arg(long, env = "FIRSTCOME_JWT_ALLOW_ANONYMOUS")]
    pub jwt_allow_anonymous: bool,

    /// Sign and check the passes of queues with this secret (HS256); at least 32 characters
    #[arg(long, env = "FIRSTCOME_PASS_SECRET", hide_env_values = true)]
    pub pass_secret: Option<String>,

    /// Web origins that may call from a browser, separated by commas, as in https://shop.example
    #[arg(long, env = "FIRSTCOME_CORS_ORIGINS", value_delimiter = ',')]
    pub cors_origins: Vec<String>,

    /// Requests a second that one user's token may make to this gateway
    #[arg(long, env = "FIRSTCOME_USER_RATE_LIMIT", default_value = "20")]
    pub user_rate_limit: NonZeroU32,

    /// Claims that may wait for Redis and Kafka at once; more are answered 503
    #[arg(long, env = "FIRSTCOME_MAX_WAITING_CLAIMS", default_value = "8192")]
    pub max_waiting_claims: NonZeroU32,

    /// Seconds for which it goes on serving after SIGTERM, while /healthz tells the load balancer to move on
    #[arg(long, env = "FIRSTCOME_STOP_DELAY", default_value = "2")]
    pub stop_delay: u16,

    /// Seconds after which an idle connection is closed; keep it above the load balancer's own
    #[arg(long, env = "FIRSTCOME_IDLE_TIMEOUT", default_value = "75")]
    pub idle_timeout: NonZeroU32,
}
