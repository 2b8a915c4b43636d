# Debian, not Alpine: DuckDB's binary is built for glibc.
FROM node:24.11.1-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json tsconfig.json ./
RUN npm ci --ignore-scripts
COPY scripts scripts
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24.11.1-bookworm-slim
ENV NODE_ENV=production
COPY --from=build /app/package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
RUN chmod +x /app/dist/bin/main.js \
  && ln -s /app/dist/bin/main.js /usr/local/bin/onelake-sync \
  && install -d -o node -g node /data
# The image's user node, by number, which Kubernetes needs to see that it is not root.
USER 1000:1000
WORKDIR /data
EXPOSE 9464
ENTRYPOINT ["onelake-sync"]
CMD ["--help"]
