// The page reports what it finds on standard output.
user_pref("browser.dom.window.dump.enabled", true);
// It looks into its frames, which are other files.
user_pref("security.fileuri.strict_origin_policy", false);
// Firefox's own requests go nowhere: no name is looked up, and the proxy is a closed loopback port.
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 1);
user_pref("network.proxy.socks", "127.0.0.1");
user_pref("network.proxy.socks_port", 9);
user_pref("network.proxy.allow_bypass", false);
user_pref("network.proxy.failover_direct", false);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
