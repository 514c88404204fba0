import io.cloudevents.kafka.CloudEventDeserializer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.openapitools.client.ApiClient;
import org.openapitools.client.api.CampaignsApi;
import org.openapitools.client.api.CheckoutApi;
import org.openapitools.client.api.ClaimsApi;
import org.openapitools.client.model.ClaimCouponRequest;
import org.openapitools.client.model.CreateCampaignRequest;
import org.openapitools.client.model.CreateCampaignRequestDiscount;
import org.openapitools.client.model.RedeemCouponRequest;

/** Claims and redeems through the generated client, and reads the event with CloudEvents' SDK. */
class Redeem {
  void main() throws Exception {
    var client = new ApiClient().setBasePath(System.getenv("FIRSTCOME_URL"));
    client.setBearerToken(System.getenv("FIRSTCOME_ADMIN_KEY"));
    var discount = new CreateCampaignRequestDiscount().percent(10.0);
    var campaign = new CreateCampaignRequest().id("java").name("Java").quantity(5L);
    new CampaignsApi(client).createCampaign(campaign.discount(discount), false);

    var user = new ClaimCouponRequest().userId("kim");
    var claim = new ClaimsApi(client).claimCoupon("java", null, null, "wait=30", user);
    var cart = new RedeemCouponRequest().userId(claim.getUserId()).orderId("java-1");
    var code = claim.getCoupon().getCode();
    var coupon = new CheckoutApi(client).redeemCoupon(code, cart.amount(1000L).currency("KRW"));
    if (coupon.getPayable() != 900) {
      throw new AssertionError(coupon);
    }
    awaitRedemption(code);
  }

  void awaitRedemption(String code) {
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers", System.getenv("KAFKA_BROKERS"),
            "group.id", "shop",
            "auto.offset.reset", "earliest");
    try (var events =
        new KafkaConsumer<>(settings, new StringDeserializer(), new CloudEventDeserializer())) {
      events.subscribe(List.of("firstcome.events"));
      for (int poll = 0; poll < 60; poll++) {
        for (var received : events.poll(Duration.ofSeconds(1))) {
          var event = received.value();
          if (event.getType().equals("coupon.redeemed") && code.equals(event.getSubject())) {
            return;
          }
        }
      }
    }
    throw new AssertionError("the redemption has no event");
  }
}
