//! Finding a model's files, in a folder or on the Hugging Face hub.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

const ANSWER_LIMIT: Duration = Duration::from_secs(300);
const DOWNLOAD_LIMIT: Duration = Duration::from_secs(2 * 3600);

pub(crate) struct Source {
    folder: PathBuf,
    /// Where the files come from that the folder lacks.
    url: Option<String>,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// How many names a path has, if it stays inside the folder that it is joined to.
fn depth(path: &Path) -> Option<usize> {
    path.components().map(|part| matches!(part, Component::Normal(_)).then_some(1)).sum()
}

impl Source {
    pub(crate) fn find(model: &Path) -> Result<Self> {
        if model.is_dir() {
            return Ok(Self { folder: model.to_owned(), url: None });
        }
        let name = model.display();
        ensure!(
            depth(model) == Some(2) && !model.exists(),
            "{name} is neither a folder nor a model's name of the form OWNER/NAME"
        );
        let cache = variable("XDG_CACHE_HOME").map(PathBuf::from);
        let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
        let hub = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        Ok(Self {
            folder: cache.context("set XDG_CACHE_HOME")?.join("rccl-rs/models").join(model),
            url: Some(format!("{}/{name}/resolve/main", hub.trim_end_matches('/'))),
        })
    }

    pub(crate) fn file(&self, name: &str) -> Result<PathBuf> {
        match (self.optional_file(name)?, &self.url) {
            (Some(path), _) => Ok(path),
            (None, Some(url)) => bail!("{url}/{name} does not exist"),
            (None, None) => bail!("{} has no {name}", self.folder.display()),
        }
    }

    pub(crate) fn optional_file(&self, name: &str) -> Result<Option<PathBuf>> {
        ensure!(depth(Path::new(name)) == Some(1), "{name:?} is not a file's name");
        let path = self.folder.join(name);
        // With a note of what the hub lacks, a model that has run once needs no network.
        let absent = self.folder.join(format!("{name}.absent"));
        if let Some(url) = self.url.as_ref().filter(|_| !path.exists() && !absent.exists()) {
            let url = format!("{url}/{name}");
            self.download(&url, &path).with_context(|| format!("cannot download {url}"))?;
            if !path.exists() && self.folder.exists() {
                fs::write(absent, "")?;
            }
        }
        Ok(path.exists().then_some(path))
    }

    /// Other ranks may be doing the same, so the file appears whole or not at all.
    fn download(&self, url: &str, path: &Path) -> Result<()> {
        let settings = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .timeout_connect(Some(ANSWER_LIMIT))
            .timeout_recv_response(Some(ANSWER_LIMIT))
            .timeout_recv_body(Some(DOWNLOAD_LIMIT));
        let mut request = Agent::from(settings.build()).get(url);
        if let Some(token) = variable("HF_TOKEN") {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let response = match request.call() {
            Err(ureq::Error::StatusCode(404)) => return Ok(()),
            Err(ureq::Error::StatusCode(status @ (401 | 403))) => {
                bail!("status {status}: there is no such model, or it needs HF_TOKEN")
            }
            response => response?,
        };
        let is_page = response.body().mime_type() == Some("text/html");
        ensure!(!is_page, "the answer is a web page, as from a proxy that wants a login");
        eprintln!("downloading {}", path.display());
        fs::create_dir_all(&self.folder)?;
        let mut partial = tempfile::NamedTempFile::new_in(&self.folder)?;
        io::copy(&mut response.into_body().into_reader(), &mut partial)?;
        Ok(partial.persist(path).map(drop)?)
    }
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let parse = || -> Result<T> {
        Ok(serde_json::from_str(fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?)
    };
    parse().with_context(|| format!("cannot read {}", path.display()))
}
