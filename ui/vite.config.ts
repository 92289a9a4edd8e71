import { defineConfig } from "vite";

const control = process.env.CONTROL_URL ?? "http://127.0.0.1:8090";

export default defineConfig({
  build: {
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 800,
    reportCompressedSize: false,
    // "use client" means nothing without server components.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
  server: { proxy: { "/api": control, "/auth": control } },
});
